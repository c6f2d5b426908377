"""What a command loads. Which package may import which is checked by `make lint`."""

import subprocess
import sys


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_asking_loads_no_platform_and_status_no_numerics(tmp_path):
    loaded = "; import sys; print({'ray', 'mlflow', 'numpy', 'pydantic'} & set(sys.modules) - %s)"
    ask = (
        "from orchestrator import Campaign; "
        "Campaign('c', parameters={'x': {'min': 0, 'max': 1}}, minimize='y', tracking=False).ask()"
    )
    assert python(ask + loaded % {"numpy", "pydantic"}, tmp_path).stdout == "set()\n"
    status = "from orchestrator.cli import main; main(['status', 'c'], standalone_mode=False)"
    assert python(status + loaded % "set()", tmp_path).stdout.endswith("pending)\nset()\n")


def test_a_script_whose_own_strategies_hides_ours_is_told_so(tmp_path):
    (tmp_path / "strategies.py").touch()
    assert "hides the package" in python("from orchestrator import Campaign", tmp_path).stderr
