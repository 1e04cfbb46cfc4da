"""A keyring in a file, for a server that is started with `environment(path)`."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


def environment(path):
    return {
        "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
        "PYTHONPATH": str(Path(__file__).parent),
        "TEST_KEYRING": str(path),
    }


def held(path):
    return json.loads(Path(path).read_text()) if Path(path).exists() else {}


class FileKeyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return held(os.environ["TEST_KEYRING"]).get(f"{service}: {username}")

    def set_password(self, service, username, password):
        path = Path(os.environ["TEST_KEYRING"])
        path.write_text(json.dumps(held(path) | {f"{service}: {username}": password}))

    def delete_password(self, service, username):
        self.set_password(service, username, None)
