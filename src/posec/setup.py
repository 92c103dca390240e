from setuptools import find_packages, setup

setup(
    name="posec",
    version="0.1.0",
    packages=find_packages(),
    package_data={"": ["py.typed"], "posec": ["pretrained/*/*", "fitting/*.html"]},
    data_files=[("share/ament_index/resource_index/packages", ["resource/posec"]), ("share/posec", ["package.xml"])],
    entry_points={"console_scripts": ["posec = posec_cli:main"]},
)
