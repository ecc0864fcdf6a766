import pytest

from harness_gym.policies.templates import load_template


@pytest.fixture(autouse=True)
def _one_tokenizer_stands_for_all(monkeypatch):
    """These tests pair it with many models' templates, which would be a mistake in a real run."""
    monkeypatch.setattr(
        "harness_gym.policies.chat_template.template_for", lambda _, given: load_template(given)
    )
