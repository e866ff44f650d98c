from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from docker.dashboards import asset, fleet, service

FOLDER = Path(__file__).parents[1] / "grafana" / "dashboards"


def rendered() -> dict[str, str]:
    """Each dashboard's JSON, by file name."""
    files, encoder = {}, JSONEncoder(sort_keys=True, indent=1)
    for name, module in {"fleet": fleet, "asset": asset, "service": service}.items():
        dashboard = module.dashboard().build()
        for number, panel in enumerate(dashboard.panels or (), 1):
            panel.id_val = number
        files[f"{name}.json"] = encoder.encode(dashboard) + "\n"
    return files


if __name__ == "__main__":
    for file_name, text in rendered().items():
        (FOLDER / file_name).write_text(text)
