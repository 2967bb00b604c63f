"""Build the compiled modules. Everything else is in pyproject.toml."""

import sys

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

compiled = Extension(
    "*",
    ["trnarray/**/*.pyx"],
    include_dirs=[numpy.get_include()],
    extra_compile_args=[] if sys.platform == "win32" else ["-g0"],  # It halves the time.
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
)
directives = {"language_level": 3, "auto_pickle": False, "cdivision": True}
setup(
    ext_modules=cythonize([compiled], build_dir="build", compiler_directives=directives),
    # `python -m trnarray` imports the checkout when it is run there, so that needs them too.
    options={"build_ext": {"inplace": True, "parallel": True}},
)
