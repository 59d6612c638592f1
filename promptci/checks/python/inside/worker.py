"""The sandbox's host process: a task on each line in, a report on each line out."""

import json
import os
import sys
from pathlib import Path
from typing import Any

GUEST = Path(__file__).with_name("guest.py").read_text(encoding="utf-8")


def execute(task: dict[str, Any]) -> Any:
    import eryx

    seconds = task.pop("seconds")
    limits = eryx.ResourceLimits(
        execution_timeout_ms=max(round(seconds * 1000), 1),
        max_memory_bytes=task["memory_mb"] << 20,
        max_vfs_bytes=16 << 20,
    )
    sandbox = eryx.Sandbox(resource_limits=limits)
    try:
        return sandbox.execute(f"{GUEST}\nresult = report(**{task!a})").result
    except TimeoutError:
        return {"stopped": f"it was still running after {seconds:g} s"}
    except eryx.EryxError:
        return {"stopped": "it exited or ran out of memory before its tests had run"}


def main() -> None:
    sys.path[:] = sys.argv[1:]
    tasks, reports = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    # Sandboxed code shares this process's stdin and stdout. Point them at /dev/null, so it cannot forge a report.
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    try:
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        import eryx

        eryx.Sandbox().execute("pass")
    except Exception as error:
        print(ascii(error)[:300], file=reports)
        return
    print("ready", file=reports)
    for line in tasks:
        print(json.dumps(execute(json.loads(line))), file=reports)


if __name__ == "__main__":
    main()
