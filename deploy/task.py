"""What the Windows task runs: `pythonw task.py PYTHON SITE_PACKAGES ARGUMENTS...`.

The pythonw.exe that uv puts in an environment can open a console after all. So the task starts
the base installation's, and this script enters the environment.
"""

import os
import runpy
import site
import sys
import traceback

if __name__ == "__main__":
    python, packages = sys.argv.pop(1), sys.argv.pop(1)
    os.environ["__PYVENV_LAUNCHER__"] = python  # as the environment's launcher does, for children
    sys.path[:] = [path for path in sys.path if not path.endswith("site-packages")]  # the base's
    site.addsitedir(packages)
    try:
        runpy.run_module("metagate", run_name="__main__", alter_sys=True)
    except Exception:
        from metagate.deploy.windows import tell_without_console

        tell_without_console(traceback.format_exc(limit=-3))
        raise
