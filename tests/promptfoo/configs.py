"""Configs that promptfoo and promptci should read alike, as files by path, and the model that both meet."""
# ruff: noqa: E501 (a template cannot be wrapped)

import json

from tests.fakes.provider import Reply

CHAT = "openai:chat:gpt-4o-2024-08-06"
CONFIG = "promptfooconfig.yaml"


def is_judge(call):
    return "Rubric" in call.text


def answer(call):
    """It repeats the last turn. As a judge, it passes an answer that says `sorry`, in the form that it is asked for."""
    if not is_judge(call):
        calls = [("weather", '{"city":"Oslo"}')] if call.body.get("tools") and "Oslo" in call.prompt else []
        return Reply("" if calls else call.prompt, tool_calls=calls)
    good = "sorry" in call.prompt
    if "<Rubric>" in call.prompt:
        return json.dumps({"reason": "because", "pass": good, "score": 0.9 if good else 0.2})
    return f"Score: {0.9 if good else 0.2}" if "Score:" in call.prompt else f"Verdict: {'YES' if good else 'NO'}"


ANSWERS = [
    *("Paris", "paris is lovely, sorry", " Paris ", "It costs 42 ÉCUS", "a,b", "one\ntwo", "٤٢ é", "No. 1.5"),
    *('said {"a": 1, "b": [true]}', 'said {a: 2} and {"b": 1', 'said {"a": true}', "said [1]", "said NaN", "said {]"),
]
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "number"}}}
UNSAID = "output.replace('said ', '')"
RULES = [
    *({"type": "contains", "value": value} for value in ("Paris", 42, 1.5, "{{ city }}", "file://city.txt")),
    *({"type": "icontains", "value": value} for value in ("PARIS", "écus")),
    *(
        {"type": kind, "value": value}
        for kind in ("contains-any", "contains-all", "icontains-any", "icontains-all")
        for value in (["Paris", "lovely"], "one, TWO", '"a,b", 42', [42, "{{ city }}"])
    ),
    {"type": "equals", "value": "Paris"},
    {"type": "equals", "value": {"b": [True], "a": 1.0}, "transform": UNSAID},
    {"type": "equals", "value": {"a": 1}, "transform": UNSAID},
    {"type": "equals", "value": 5, "transform": "output.length"},
    {"type": "starts-with", "value": "Paris"},
    *({"type": "regex", "value": value} for value in (r"^\d+", "one$", r"(?<w>\w)$", "(?i)paris", "[^]two")),
    *({"type": "word-count", "value": value} for value in (1, {"min": 2}, {"min": 2, "max": 3})),
    *({"type": "is-json", "transform": UNSAID, **more} for more in ({}, {"value": SCHEMA}, {"value": "file://s.json"})),
    *({"type": "contains-json", **more} for more in ({}, {"value": SCHEMA}, {"value": "required: [b]"})),
    *(
        {"type": "javascript", "value": value}
        for value in (
            "output.length < 8",
            "output.length - 7",
            "const n = output.split(';').length; output.includes(';') || output.includes('a');",
            "const low = output.toLowerCase();\nreturn low.includes(context.vars.city.toLowerCase());\n",
            "const low = output;\nlow.length > 1",
            "JSON.parse(output.slice(5)).a === 1",
            "({pass: output.length > 6, score: 0.5, reason: 'r'})",
            "({pass: true})",
            "output",
            "output.match(/a/)",
            "Promise.resolve(output.includes('{{ city }}'))",
            "context.prompt === output && context.test.vars.city === 'Paris' && output.length > 6",
            "output.length >",
            "file://check.js",
            "file://named.mjs:short",
        )
    ),
    {"type": "javascript", "value": "output.length / 10", "threshold": 0.7},
    {"type": "javascript", "value": "output.length > context.config.most", "config": {"most": 6}},
    {"type": "contains", "value": "1", "transform": "JSON.parse(output.slice(5))"},
    {"type": "contains", "value": "PARIS", "transform": "const up = output.toUpperCase();\nreturn up"},
    {"type": "latency", "threshold": 60_000},
    {"type": "finish-reason", "value": "stop"},
]
PYTHON = [
    {"type": "python", "value": "'Paris' in output"},
    {"type": "python", "value": "n = len(output)\nif n > 6:\n    return 0.4\nreturn 0\n"},
    {"type": "python", "value": "len(output) / 10", "threshold": 0.7},
    {"type": "python", "value": "json.loads(output)"},
    {"type": "python", "value": "file://check.py"},
    {"type": "python", "value": "file://check.py:graded", "threshold": 0.6},
]
JUDGED = [
    {"type": "llm-rubric", "value": "It apologises"},
    {"type": "llm-rubric", "value": "It apologises to {{ city }}", "threshold": 0.95},
    {"type": "llm-rubric", "value": "It apologises", "provider": "anthropic:messages:claude-haiku-5-5"},
    {"type": "llm-rubric", "value": "It says that it regrets", "provider": "tested"},
]
A, P, HALF = (
    {"type": "contains", "value": "a"},
    {"type": "contains", "value": "P"},
    {"type": "javascript", "value": "output.length / 20"},
)
GROUPS = [
    {"assert": [A, P]},
    {"assert": [A, P], "threshold": 0.5},
    {"assert": [A | {"weight": 3}, P], "threshold": 0.7},
    {"assert": [A, P | {"weight": 0}]},
    {"assert": [HALF, P | {"type": "not-contains"}], "threshold": 0.8},
    {"assert": [{"type": "assert-set", "threshold": 0.5, "assert": [A, P]}, HALF | {"metric": "size"}]},
    {"assert": [{"type": "assert-set", "weight": 2, "assert": [A, P]}, HALF], "threshold": 0.6},
    {"assert": [P], "options": {"transform": "output.toUpperCase()"}},
]
CHECK_FILES = {
    "city.txt": "Paris\n",
    "s.json": json.dumps(SCHEMA),
    "check.js": "module.exports = (output, context) => output.includes(context.vars.city);",
    "named.mjs": "export function short(output) { return output.length < 8 }",
    "check.py": """
        def get_assert(output, context):
            return str(context["vars"]["city"] in output)

        def graded(output, context):
            return {"pass": True, "score": min(len(output) / 10, 1), "reason": "long enough"}
    """,
}


def grid(answers, checks, tests=()):
    """Every answer under every check, and under its negation."""
    tests = [*tests, *({"assert": [c | {"type": no + c["type"]}]} for c in checks for no in ("", "not-"))]
    config = {
        "prompts": ["{{ answer }}"],
        "providers": [{"id": CHAT, "label": "tested"}],
        "defaultTest": {"vars": {"city": "Paris"}},
        "tests": [
            {"description": f"{''.join(json.dumps(test).split())} {n}", "vars": {"answer": text}, **test}
            for test in tests
            for n, text in enumerate(answers)
        ],
    }
    return {CONFIG: json.dumps(config).encode(), **CHECK_FILES}


PROMPTS = {
    CONFIG: rf"""
        prompts:
          - "Plain {{{{q}}}} {{{{ n }}}} {{{{ yes }}}} {{{{ missing }}}} {{{{ numbers }}}} {{{{ nested }}}} {{{{ doc }}}}"
          - file://two.txt
          - file://p/*.md
          - id: file://chat.json
            label: chat
            config: {{temperature: 0.5}}
          - file://chat.yaml
          - file://loop.j2
          - file://make.py:chat
          - file://make.js
          - raw: "Open {{{{ q }}}} and {{{{\nclosed"
            label: open
        providers: [{CHAT}]
        defaultTest:
          vars: {{n: 1.0, yes: True, numbers: [1, 2.50], nested: "<{{{{q}}}}>", user: {{name: Ann, tags: []}}}}
          assert: [{{type: contains, value: hello}}]
        tests:
          - description: quotes
            vars: {{q: "hello \"you\"\n", doc: file://doc.txt}}
          - description: lists
            vars: {{q: [hello, bye], doc: file://doc.yaml}}
          - description: wrapped
            vars: {{q: x, doc: file://p/*.md}}
            options: {{transformVars: "({{...vars, q: vars.q + ' hello'}})", disableDefaultAsserts: true}}
            assert: [{{type: contains, value: x hello}}]
    """,
    "two.txt": "First {{q}}\n\n --- \n\nSecond {{ user.name }} {{ user.no.more }}\n",
    "p/a.md": "# A\n\n{{ q | upper }}{# unseen #}\n",
    "p/b.md": "B {% raw %}{{ q }}{% endraw %}",
    "doc.txt": "  a document \n\n",
    "doc.yaml": "a: [1, x]",
    "system.txt": "Be kind to {{ user.name }}.\n",
    "chat.json": '[{"role": "system", "content": "file://system.txt"}, {"role": "user", "content": "Q: {{q}}"}]',
    "chat.yaml": "- {role: user, content: one}\n- {role: assistant, content: two}\n- {role: user, content: '{{q}}'}",
    "loop.j2": """
        {% for x in numbers -%}
          {{ loop.index }}={{ x * 2 }}{{ ", " if not loop.last }}
        {%- endfor %}
        {% if user.tags %}tags{% elif yes %}yes{% else %}no{% endif %} {{ user | dump }} {{ numbers.length }}
        {% for key, value in user %}{{ key }}:{{ value }};{% endfor %}{% set m = q ~ n %}{{ m.trim() }}
        {{ missing | default("none") }} {{ numbers | join("+") }} {{ n == "1" }} {{ "ell" in q }} {{ q | replace("l", "L") }}
    """,
    "make.py": "def chat(context):\n    return [{'role': 'user', 'content': context['vars']['q'] + ' {{ n }}'}]\n",
    "make.js": "module.exports = async ({vars}) => `From code: ${vars.q}`",
}

TOOL = {"type": "function", "function": {"name": "weather", "description": "d", "parameters": SCHEMA}}
PROVIDERS = {
    CONFIG: {
        "prompts": ["Weather:\n\n  {{ city }}", "file://chat.json"],
        "providers": [
            "openai:gpt-4o-2024-08-06",
            {"id": CHAT, "label": "tuned", "config": {"max_tokens": 50, "seed": 1, "stop": ["x"], "maxTokens": 9}},
            {"id": CHAT, "label": "tools", "config": {"tools": "file://tools.json", "tool_choice": "auto"}},
            {"id": CHAT, "label": "loud", "transform": "output.toUpperCase()", "prompts": ["Weather*"]},
            {"id": "openai:chat:gpt-6-luna", "config": {"max_completion_tokens": 99, "reasoning_effort": "low"}},
            {"id": "openai:gpt-6-sol", "config": {"max_output_tokens": 77}},
            {"id": "anthropic:messages:claude-haiku-5-5", "config": {"max_tokens": 88, "tools": [TOOL]}},
            "file://more.yaml",
            "echo",
        ],
        "tests": [
            {"description": "text", "vars": {"city": "Rome"}, "assert": [{"type": "contains", "value": "Rome"}]},
            {
                "description": "call",
                "vars": {"city": "Oslo"},
                "assert": [
                    {"type": "javascript", "value": "output[0].function?.name == 'weather' || output[0] == '{'"}
                ],
            },
            {
                "description": "parsed",
                "vars": {"city": '{"a": 1}'},
                "providers": ["tuned"],
                "prompts": ["chat.json*"],
                "options": {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}},
                "assert": [{"type": "javascript", "value": "output.a === 1"}],
            },
        ],
    },
    "chat.json": '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{ city }}"}]',
    "tools.json": json.dumps([TOOL]),
    "more.yaml": {"id": "anthropic:claude-sonnet-5-6", "config": {"max_tokens": 66}},
}

TEST_FILES = {
    f"evals/{CONFIG}": f"""
        version: 2
        prompts: ["Say {{{{ Word }}}}"]
        providers: [{CHAT}]
        assertionTemplates: {{said: {{type: starts-with, value: Say}}}}
        defaultTest: file://default.yaml
        tests:
          - file://rows.csv
          - t/*.yaml
          - file://rows.jsonl
          - file://make.py:tests
          - description: pointer
            vars: vars.yaml
            assert: [$ref: "#/assertionTemplates/said"]
        scenarios:
          - config: [vars: {{Word: up}}, vars: {{Word: bad}}]
            tests: [{{description: scenario, assert: [{{type: icontains, value: SAY}}]}}]
    """,
    "evals/default.yaml": "assert: [{type: not-contains, value: bad}]\noptions: {suffix: '!'}",
    "evals/vars.yaml": "Word: filed",
    "evals/rows.csv": """
        Word,__description,__expected,__expected2,__prefix,__threshold
        007,exact,Say 007!,,,
        "a, b",any,"contains-any: x, b",not-icontains: A,,
        c,code,fn: output.length == 9,,So ,
        d,half,contains: d,contains: x,,0.6
    """,
    "evals/t/one.yaml": "- {description: yaml, vars: {Word: file://word.txt}, assert: [{type: regex, value: 'rd!$'}]}",
    "evals/word.txt": "word\n",
    "evals/rows.jsonl": '{"description": "jsonl", "vars": {"Word": "bad"}}\n',
    "evals/make.py": "def tests():\n    return [{'description': 'made', 'vars': {'Word': 'made'}}]\n",
}

PROGRAMS = {
    CONFIG: {
        "prompts": ["Ask {{ q }}"],
        "providers": [
            {"id": "file://app.py", "config": {"tail": "?", "unmetered": True}},
            {"id": "python:app.py:data", "config": {"unmetered": True}},
            {"id": "exec: python3 script.py", "config": {"unmetered": True}},
        ],
        "tests": [
            {"description": "text", "vars": {"q": "a"}, "assert": [{"type": "equals", "value": "Ask a? a"}]},
            {"description": "data", "vars": {"q": "b"}, "assert": [{"type": "javascript", "value": "output.n === 5"}]},
        ],
    },
    "app.py": """
        def call_api(prompt, options, context):
            return {"output": f"{prompt}{options['config']['tail']} {context['vars']['q']}"}

        async def data(prompt, options, context):
            return {"output": {"n": len(prompt)}}
    """,
    "script.py": "import json, sys\nprint(f\" {sys.argv[1]}? {json.loads(sys.argv[3])['vars']['q']} \")\n",
}

ALIKE = {
    "rules": grid(ANSWERS, RULES, GROUPS),
    "python": grid(ANSWERS[:2], PYTHON),
    "judged": grid(ANSWERS[:2], JUDGED),
    "prompts": PROMPTS,
    "providers": PROVIDERS,
    "test files": TEST_FILES,
    "programs": PROGRAMS,
}


def write(repo, files):
    """Gives the config's path."""
    for path, content in files.items():
        repo.write(path, content)
    return next(iter(files))
