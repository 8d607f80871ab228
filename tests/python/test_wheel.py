"""The wheel, installed with nothing but NumPy, and used from another folder."""

import re
import subprocess
import sys
import venv

import pytest

from helpers import BUILD, ROOT


def run(*command, cwd=None, env=None):
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def scripts(cuda_build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # Beside the main build and with its flags, the compiler's cache has nearly everything.
    cache = (BUILD / "CMakeCache.txt").read_text()
    werror = "ATTNCHECK_WERROR:BOOL=ON" in cache
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1]
    settings = [f"build-dir={BUILD}-wheel", f"cmake.define.ATTNCHECK_WERROR={werror}"]
    settings += [f"cmake.define.CMAKE_CXX_COMPILER={compiler}"]
    settings += [f"cmake.define.CMAKE_{x}_COMPILER_LAUNCHER=ccache" for x in ("CXX", "CUDA")]
    pip = [sys.executable, "-m", "pip"]
    built = run(
        *pip,
        "wheel",
        "--no-build-isolation",
        "--no-deps",
        *(f"-C{s}" for s in settings),
        "-w",
        folder,
        ROOT,
    )
    assert built.returncode == 0, built.stdout + built.stderr
    venv.create(folder / "venv")
    wheel = next(folder.glob("*.whl"))
    installed = run(
        *pip, "--python", folder / "venv/bin/python", "install", "--ignore-installed", wheel
    )
    assert installed.returncode == 0, installed.stderr
    return folder / "venv/bin"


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


def test_the_package_is_typed_and_needs_only_numpy(scripts, tmp_path):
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
    assert done.stdout == "['attncheck', 'numpy'] attncheck.pytest_plugin\n"
    assert "pip install torch" in done.stderr


def test_a_missing_library_is_named_with_its_install_line(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Eigen3", "fmt")]
    done = run("cmake", "-S", ROOT, "-B", tmp_path, *hidden)
    assert "sudo apt-get install libeigen3-dev libfmt-dev" in done.stderr
