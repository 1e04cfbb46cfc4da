"""Root passes checks that others fail, so a suite run as root repeats these as `nobody`."""

import os
import site
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
REPEATED = [
    "test_isolation.py",
    "test_lifetime.py::test_nothing_outlives_a_killed_host",
    "test_lifetime.py::test_a_spare_takes_over_a_sessions_files_and_nothing_else",
    "test_workspace.py::test_remove_tree_follows_no_link_and_copes_with_closed_and_deep_folders",
    *(
        f"test_cells.py::{test}[{mode}{case}]"
        for mode in ("bubblewrap", "landlock")
        for test, case in [
            ("test_pip_installs_into_the_session", ""),
            ("test_children_are_heard", ""),
            ("test_a_plot_and_the_error_after_it_both_arrive", ""),
            ("test_an_interrupt_is_never_lost", "-0.3"),
        ]
    ),
]


def python_for_nobody(folder):
    """Root's own Python may lie in a closed home. The system's can use the same packages."""
    series = f"python{sys.version_info.major}.{sys.version_info.minor}"
    paths = [*site.getsitepackages(), str(Path(__file__).parents[2])]
    for python in (sys.executable, f"/usr/bin/{series}"):
        check = f"import os; assert all(os.access(path, os.R_OK) for path in {paths})"
        try:
            subprocess.run([python, "-c", check], check=True, capture_output=True, **NOBODY)
        except (OSError, subprocess.CalledProcessError):
            continue
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True, **NOBODY)
        (folder / "lib" / series / "site-packages" / "ours.pth").write_text("\n".join(paths))
        return folder / "bin" / "python"
    return pytest.skip("No Python with this project's packages is open to other users.")


@pytest.mark.skipif(os.getuid() != 0, reason="The suite already runs as an ordinary user.")
def test_isolation_holds_for_an_ordinary_user():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chown(folder, NOBODY["user"], NOBODY["group"])
        pytest_command = [python_for_nobody(folder / "env"), "-m", "pytest", "-q", "--tb=short"]
        pytest_command += ["-p", "no:cacheprovider", f"--basetemp={folder}/tmp"]
        result = subprocess.run(
            [*pytest_command, *(f"{Path(__file__).parent}/{test}" for test in REPEATED)],
            env={"PATH": os.defpath, "HOME": name},
            cwd=folder,
            capture_output=True,
            text=True,
            **NOBODY,
        )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
