from setuptools import find_packages, setup

setup(
    name="posec_drake",
    version="0.1.0",
    packages=find_packages(),
    package_data={"posec_drake": ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/posec_drake"]),
        ("share/posec_drake", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["drake_node = posec_drake.node:main"]},
)
