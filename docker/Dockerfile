# Build from the repository's root: docker build --file docker/Dockerfile --target runtime .
FROM ros:jazzy AS runtime
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /workspace
COPY . src/posec
# Ubuntu's and ROS's archives keep only their newest versions, so apt pins would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-pip libosmesa6 \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src/posec/src --ignore-src --default-yes \
    && rm -rf /var/lib/apt/lists/*
# The constraint keeps NumPy at the version that Jazzy's messages were built against.
RUN pip install --no-cache-dir --break-system-packages ./src/posec numpy==1.26.4
# hadolint ignore=SC1091
RUN source /opt/ros/jazzy/setup.bash && colcon build --base-paths src/posec/src
COPY --chmod=755 docker/entrypoint.sh /entrypoint.sh
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "posec_ros", "calibrate_and_run.launch.py"]

FROM runtime AS rviz
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ros-jazzy-rviz2 \
    && rm -rf /var/lib/apt/lists/*

FROM ros:jazzy AS training
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv libosmesa6 \
    && rm -rf /var/lib/apt/lists/*
COPY . /posec
# Training needs NumPy 2, so it gets an environment apart from ROS's.
# hadolint ignore=DL3013
RUN python3 -m venv /opt/posec \
    && /opt/posec/bin/pip install --no-cache-dir --constraint /posec/requirements.lock "/posec[train]"
WORKDIR /runs
ENTRYPOINT ["/opt/posec/bin/posec"]
CMD ["train", "pusher", "--out", "pusher"]
