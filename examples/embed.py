"""Prints each frame's flicker, after `. scripts/env`: /usr/bin/python3 examples/embed.py VIDEO"""

import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def main(path: str) -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(
        "filesrc name=source ! decodebin ! videoconvert ! blazebvd post-messages=true ! fakesink"
    )
    pipeline.get_by_name("source").set_property("location", path)
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while (message := pipeline.get_bus().timed_pop(Gst.CLOCK_TIME_NONE)).type != Gst.MessageType.EOS:
            if message.type == Gst.MessageType.ERROR:
                sys.exit(message.parse_error().gerror.message)
            if message.has_name("blazebvd"):
                print(f"flicker {255 * message.get_structure().get_value('flicker'):.1f} levels")
    finally:
        pipeline.set_state(Gst.State.NULL)


main(sys.argv[1])
