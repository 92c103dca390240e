"""The ROS wheels name the include folders of the machine that built them. Point those at this environment."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

folders = f"{sysconfig.get_path('include')};{np.get_include()}"
for path in Path(sys.prefix).glob("share/*/cmake/*generator_pyExport.cmake"):
    path.write_text(re.sub(r'(?<=INTERFACE_INCLUDE_DIRECTORIES ")[^"]*', lambda _: folders, path.read_text()))
