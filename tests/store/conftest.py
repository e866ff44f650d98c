import pytest
import redis

from tailchain.monitor.warm import compile_scoring
from tailchain.settings.config import Config
from tests.service import running_redis


@pytest.fixture(scope="package")
def redis_url(tmp_path_factory):
    compile_scoring()  # now, as it would hold up the event loop past Redis's timeouts
    with running_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def admin(redis_url):
    """A plain client of the throwaway Redis, which it empties first."""
    with redis.Redis.from_url(redis_url) as client:
        client.flushall()
        yield client


@pytest.fixture
def config(redis_url, admin):
    return Config(redis_url=redis_url)
