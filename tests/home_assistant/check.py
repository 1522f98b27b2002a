"""Checks `watch` against a real Home Assistant and Mosquitto, all on loopback: check.py EDGE_CLI

It needs Python 3.13 with `homeassistant` and `paho-mqtt`, and ffmpeg. CI does not run it.
"""

import asyncio
import functools
import http.server
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component

EDGE_CLI = Path(sys.argv[1]).resolve()
SAMPLES = Path(__file__).resolve().parents[2] / "web/page/samples"
PHOTOS = {"free": SAMPLES / "mountains.jpg", "taken": SAMPLES / "pagoda.jpg"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def train_heads(folder):
    """One head for the whole picture, and one for its two halves."""
    (folder / "halves").mkdir()
    labels = ["frame,region,label"]
    for label, photo in PHOTOS.items():
        (folder / "whole" / label).mkdir(parents=True)
        for margin in (0, 9, 18, 27):
            frame = folder / "whole" / label / f"{label}{margin}.jpg"
            crop = f"crop=iw-{margin}:ih-{margin}:0:0,scale=640:480"
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", photo, "-vf", crop, frame], check=True
            )
            shutil.copy(frame, folder / "halves")
            labels += [f"{frame.name},{half},{label}" for half in ("west", "east side")]
    (folder / "halves/labels.csv").write_text("\n".join(labels))
    (folder / "halves/regions.csv").write_text(
        "name,x,y,width,height\nwest,0,0,50%,100%\neast side,50%,0,50%,100%"
    )
    for name in ("whole", "halves"):
        command = [
            EDGE_CLI,
            "train",
            name,
            "-o",
            f"{name}.head",
            "--preset",
            "fast",
            "--side",
            "64",
            "--no-cache",
        ]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def show(folder, photo):
    shutil.copy(photo, folder / "next.jpg")
    (folder / "next.jpg").replace(folder / "now.jpg")


def start_camera(folder):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/now.jpg"


def start_watch(folder, camera, port, questions):
    config = f"mqtt = 'mqtt://127.0.0.1:{port}'\n[[camera]]\nname = 'yard'\nsource = '{camera}'\n"
    for name, head in questions.items():
        config += f"[[camera.question]]\nname = '{name}'\nhead = '{head}'\n"
    (folder / "house.toml").write_text(config)
    return subprocess.Popen(
        [EDGE_CLI, "watch", "--config", "house.toml"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )


async def start_home_assistant(folder, broker_port):
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {"http": {"server_host": ["127.0.0.1"], "server_port": free_port()}}
    for component in ("homeassistant", "http"):
        assert await async_setup_component(hass, component, config)
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    await hass.config_entries.flow.async_configure(
        flow["flow_id"], {"broker": "127.0.0.1", "port": broker_port}
    )
    return hass


async def expect(hass, expected):
    """Waits for these states. With None, the entity must be gone."""
    for _ in range(600):
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        if all(states.get(entity) == state for entity, state in expected.items()):
            print("As expected:", expected)
            return
        await asyncio.sleep(0.1)
    raise AssertionError(f"{expected} is not in {states}")


async def check(folder, port, children):
    train_heads(folder)
    show(folder, PHOTOS["free"])
    camera = start_camera(folder)
    questions = {"gate": "whole.head", "bays": "halves.head", "place": "places100-fast"}
    children.append(start_watch(folder, camera, port, questions))
    hass = await start_home_assistant(folder, port)

    await expect(
        hass,
        {
            "binary_sensor.yard_gate_taken": "off",
            "sensor.yard_gate": "free",
            "sensor.yard_bays_free_count": "2",
        },
    )
    show(folder, PHOTOS["taken"])
    await expect(
        hass,
        {
            "binary_sensor.yard_bays_east_side_taken": "on",
            "sensor.yard_bays_taken_count": "2",
            "sensor.yard_place": "East Asian temple",
        },
    )
    assert len(hass.states.get("sensor.yard_place").attributes["options"]) == 100
    assert [
        device.name for device in device_registry.async_get(hass).devices.values()
    ] == ["yard"]
    picture = (
        await hass.data["image"].get_entity("image.yard_gate_last_change").async_image()
    )
    assert picture.startswith(b"\xff\xd8")
    show(folder, SAMPLES.parents[2] / "tests/fixtures/photos/quirks/clean.jpg")
    await expect(
        hass,
        {"sensor.yard_gate": "unknown", "binary_sensor.yard_gate_taken": "unknown"},
    )
    await asyncio.sleep(30)
    assert hass.states.get("sensor.yard_gate_last_frame").state.startswith("20")

    children[-1].terminate()
    children[-1].wait()
    await expect(hass, {"sensor.yard_gate": "unavailable"})
    show(folder, PHOTOS["free"])
    children.append(start_watch(folder, camera, port, {"gate": "whole.head"}))
    await expect(
        hass,
        {
            "sensor.yard_gate": "free",
            "sensor.yard_place": None,
            "sensor.yard_bays_free_count": None,
        },
    )
    await hass.async_stop()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        port = free_port()
        (folder / "broker.conf").write_text(
            f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type none\n"
        )
        children = [
            subprocess.Popen(["/usr/sbin/mosquitto", "-c", folder / "broker.conf"])
        ]
        try:
            asyncio.run(check(folder, port, children))
        finally:
            for child in children:
                child.kill()
    print("Home Assistant shows all that it should.")


if __name__ == "__main__":
    main()
