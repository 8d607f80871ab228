"""The wheel, installed with nothing but its dependencies, and used from another folder."""

import re
import subprocess
import sys
import venv

import pytest

from helpers import ROOT


def run(*command, cwd=None, env=None):
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def scripts(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    venv.create(folder / "venv")
    pip = [sys.executable, "-m", "pip"]
    installed = run(
        *pip, "--python", folder / "venv/bin/python", "install", "--ignore-installed", wheel
    )
    assert installed.returncode == 0, installed.stderr
    return folder / "venv/bin"


def test_one_wheel_serves_every_python_and_carries_its_libraries(wheel, scripts):
    assert re.search(r"-cp310-abi3-manylinux_2_\d+_x86_64", wheel.name)
    (packages,) = scripts.parent.glob("lib/*/site-packages")
    package = packages / "attncheck"
    programs = [package / "bin/attncheck", package / "bin/attncheck-worker"]
    programs += [*package.glob("_core*.so"), *package.glob("bin/emulator/*")]
    listing = run("ldd", *programs, env={"PATH": "/usr/bin:/bin"}).stdout
    found = re.findall(r"(\S+?)\.so\S* => (\S+)", listing)
    outside = {name for name, path in found if str(packages) not in path}
    assert "libc" in outside
    # The manylinux standard leaves these to the system.
    assert outside <= {"libc", "libm", "libdl", "libpthread", "libstdc++", "libgcc_s", "libz"}


def test_the_command_runs_the_bundled_kernel_and_compiles_a_users(scripts, tmp_path):
    env = {"PATH": "/usr/bin:/bin", "XDG_CACHE_HOME": str(tmp_path)}
    for kernel in ("fa2", ROOT / "examples/cuda/beginner.cu"):
        done = run(
            scripts / "attncheck",
            "run",
            "--kernel",
            kernel,
            "--case",
            "basic/*",
            cwd=tmp_path,
            env=env,
        )
        assert (done.returncode, "PASS" in done.stdout) == (0, True), done.stderr


def test_the_package_is_typed_and_needs_no_pytorch(scripts, tmp_path):
    program = """
import attncheck, importlib.metadata as m, importlib.resources as r, numpy
x = numpy.ones((3, 8), "f2")
attncheck.assert_close(x, x, x, o=x)
assert r.files("attncheck").joinpath("py.typed").is_file()
assert m.version("attncheck") == attncheck.__version__
plugins = [entry.value for entry in m.entry_points(group="pytest11")]
print(sorted(d.name for d in m.distributions()), *plugins)
attncheck.verify(lambda q, k, v: v)
"""
    done = run(scripts / "python", "-I", "-c", program, cwd=tmp_path)
    assert done.stdout == "['attncheck', 'nanobind-backend', 'numpy'] attncheck.pytest_plugin\n"
    assert "pip install torch" in done.stderr


def test_a_missing_library_is_named_with_its_install_line(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Eigen3", "fmt")]
    done = run("cmake", "-S", ROOT, "-B", tmp_path, *hidden)
    assert "sudo apt-get install libeigen3-dev libfmt-dev" in done.stderr
