"""Gymnasium's own Pusher-v5, with other link lengths and a 50 g puck. It uses nothing of POSEC's."""

import tempfile
from pathlib import Path

import gymnasium
from gymnasium.envs import mujoco

STOCK = (0.4, 0.291)


def gym_pusher(upper_arm=STOCK[0], forearm=STOCK[1], density=64):
    xml = (Path(mujoco.__file__).parent / "assets" / "pusher_v5.xml").read_text()
    edits = {
        'fromto="0 0 0 0.4 0 0"': f'fromto="0 0 0 {upper_arm} 0 0"',
        'pos="0.4 0 0"': f'pos="{upper_arm} 0 0"',
        'fromto="0 0 0 0.291 0 0"': f'fromto="0 0 0 {forearm} 0 0"',
        'pos="0.321 0 0"': f'pos="{forearm + 0.03} 0 0"',
        'density="0.01"': f'density="{density}"',
    }
    for old, new in edits.items():
        assert xml.count(old) == 1
        xml = xml.replace(old, new)
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(xml)
        file.flush()
        return gymnasium.make("Pusher-v5", xml_file=file.name)
