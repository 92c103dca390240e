#!/bin/bash
set -e
source /workspace/install/setup.bash
exec "$@"
