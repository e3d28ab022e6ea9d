"""Writes `infra/.env` with random passwords, once. No service has a default one."""

import secrets
from pathlib import Path

NAMES = ("POSTGRES_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
FILE = Path(__file__).with_name(".env")


def credentials(file: Path = FILE) -> dict[str, str]:
    if not file.exists():
        file.touch(0o600)
        file.write_text("".join(f"{name}={secrets.token_hex(16)}\n" for name in NAMES))
    return dict(line.split("=", 1) for line in file.read_text().split())


if __name__ == "__main__":
    credentials()
    print(f"The passwords are in {FILE}.")
