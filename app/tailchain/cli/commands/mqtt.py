"""`tailchain mqtt`."""

from typing import Annotated

import typer

from tailchain.cli.service_options import ConfigOption, RedisUrlOption
lazy from tailchain.runtime import prepare_process, run_until_stopped
lazy from tailchain.settings.config import load_config
lazy from tailchain.store.mqtt_session import check_subscriber
lazy from tailchain_workers.mqtt.subscriber import subscribe


def register(app: typer.Typer) -> None:
    @app.command()
    def mqtt(
        broker: Annotated[
            str | None, typer.Option(metavar="URL", help="mqtt://host:1883, or mqtts:// for TLS.")
        ] = None,
        topic: Annotated[
            list[str] | None,
            typer.Option(help="A topic such as 'plant/{asset}/{sensor}'. Repeatable."),
        ] = None,
        redis_url: RedisUrlOption = None,
        check: Annotated[
            bool, typer.Option("--check", help="Only test that the subscriber is connected.")
        ] = False,
        config: ConfigOption = None,
    ) -> None:
        """Subscribe to an MQTT broker, for a service that uses the same Redis."""
        given = {name: value for name, value in {"url": broker, "topics": topic}.items() if value}
        settings = load_config(redis_url=redis_url, mqtt=given or None)
        prepare_process()
        if check:
            run_until_stopped(check_subscriber(settings))
        else:
            run_until_stopped(subscribe(settings))
