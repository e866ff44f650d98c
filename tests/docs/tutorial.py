"""Following the tutorial as a reader would, on a free port."""

import os
import re
import shlex
import sys
from pathlib import Path

from tests.deploy.programs import ROOT, run
from tests.service import clean_env, running_service

PAGE = (ROOT / "docs" / "tutorial.md").read_text()


class Reader:
    def __init__(self, folder, stack):
        self.folder, self.service, self._stack = folder, None, stack
        self._blocks = iter(re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.S | re.M))
        self._printed = ""
        self.env = clean_env(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def follow(self, until=None):
        """Up to the first block that holds `until`, which it gives back without running it."""
        for language, text in self._blocks:
            if until and until in text:
                return text
            {"sh": self._run, "toml": self._save, "text": self._compare}[language](text)
        assert until is None, f"the tutorial no longer says {until!r}"
        return None

    def _run(self, commands):
        if commands.startswith("tailchain serve"):
            serving = running_service(self.folder, *shlex.split(commands)[2:])
            self.service = self._stack.enter_context(serving)
            self.env["TAILCHAIN_PORT"] = str(self.service.port)
            return
        if self.service:
            commands = commands.replace(":8000/", f":{self.service.port}/")
        self._printed = run("sh", "-ec", commands, cwd=self.folder, env=self.env).decode()

    def _save(self, settings):
        assert settings in self._printed, "they are not the settings that were advised"
        (self.folder / "tailchain.toml").write_text(settings)

    def _compare(self, promised):
        """Spacing is free, and an ellipsis stands for anything."""
        for line in promised.splitlines():
            pattern = r"\s*".join(map(re.escape, line.split())).replace("…", ".*")
            assert re.search(rf"^\s*{pattern}\s*$", self._printed, re.M), (line, self._printed)
