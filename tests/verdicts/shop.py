"""A suite whose answers the test scripts for each side."""

from collections import Counter

PATH = "shop.promptci.yaml"


def case(name, *checks, **more):
    return {"name": name, "vars": {"topic": name}, "assert": list(checks or [{"contains": "ok"}]), **more}


def suite(*tests, side="base", **more):
    return {"model": "ollama/small", "system": side, "prompt": "{{ topic }}", "tests": list(tests), **more}


def scripted(base=None, head=None):
    """Each side maps a topic to its answer, or to a list of them whose last one repeats. The default is "ok"."""
    asked = Counter()

    def answer(call):
        side, topic = call.texts[0], call.prompt
        script = ((head if side == "head" else base) or {}).get(topic, "ok")
        asked[side, topic] += 1
        if callable(script):
            return script()
        return script[min(asked[side, topic], len(script)) - 1] if isinstance(script, list) else script

    return answer


def change_prompt(repo, *tests, **more):
    """Commit the tests, then edit the system prompt that they share."""
    repo.write(PATH, suite(*tests, **more))
    repo.commit()
    repo.write(PATH, suite(*tests, side="head", **more))
