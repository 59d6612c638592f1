"""GitHub's label endpoints, for the loopback GitHub."""

from tests.fakes import github_shapes as shapes
from tests.fakes.github import Refusal


def serve_labels(github):
    labels = {}

    def read(_, name):
        if name not in labels:
            raise Refusal(404, "Not Found")
        return labels[name]

    def create(sent):
        name = sent.body["name"]
        if name in labels or len(name) > 50:
            raise Refusal(422, "Validation Failed")
        labels[name] = shapes.label(github.api_url, name) | sent.body
        return labels[name]

    github.routes += [("GET", r"labels/(.+)", None, read), ("POST", r"labels", "issues", create)]
