"""What must not stand in the config."""

from pydantic import BaseModel, SecretStr


class Secrets(BaseModel, frozen=True, defer_build=True):
    """From `METAGATE_<NAME>` in the environment, or in `secrets.env` beside the config."""

    password: SecretStr | None = None
    token: SecretStr | None = None
    alert_urls: SecretStr | None = None
    heartbeat_url: SecretStr | None = None
