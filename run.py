"""Run one of the project's tools from .venv, setting that up first if need be.

python run.py anagram generate "a duck" "a rabbit"
python run.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str) -> None:
    stamp = VENV / f"installed-{extra}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Setting up .venv. This takes a few minutes, once.", flush=True)
    config, python = VENV / "pyvenv.cfg", "= {}.{}.".format(*sys.version_info)
    stale = config.exists() and python not in config.read_text()  # another Python's packages
    venv.create(VENV, clear=stale, with_pip=True, symlinks=os.name != "nt")
    pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "--quiet"]
    if subprocess.call([*pip, "--editable", f".[{extra}]"], cwd=ROOT):
        sys.exit("The set-up failed, for the reason above. Put that right and run this again.")
    stamp.write_text(wanted)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.version_info < (3, 15):
        sys.exit("The command line needs Python 3.15 or newer. Get it from python.org.")
    tool, *arguments = sys.argv[1:]
    install("siglip" if tool in ("anagram", "pip") else "dev")
    try:
        return subprocess.call([str(SCRIPTS / tool), *arguments])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
