"""Run one check on several pieces of generated code."""

ADD = "def add(a, b):\n    return a + b"


def run(repo, provider, check, *answers):
    provider.answer = lambda call: answers[int(call.prompt)]
    tests = [{"name": f"n{index}", "prompt": str(index)} for index in range(len(answers))]
    repo.write("a.promptci.yaml", {"model": "ollama/small", "assert": [check], "tests": tests})
    return repo.run()
