"""The dialects alone behind a loopback port, for real clients to talk to."""

import json

from harness_gym.envs.agents.dialects import Answer, new_dialects
from support.model_server import ModelServer, Raw


class DialectServer(ModelServer):
    """Gives `message` to every request, and keeps what it read of each in `seen`."""

    def __init__(self, message, is_cut=False):
        super().__init__(None)
        self.message, self.is_cut, self.seen, self._dialects = message, is_cut, [], new_dialects()

    def answer(self, path, authorization, body):
        dialect, request = self._dialects[path.partition("?")[0]], json.loads(body)
        try:
            self.seen.append(dialect.read(request))
        except ValueError as error:
            return Raw(400, dialect.refusal(str(error)))
        answer = Answer(f"reply{len(self.seen)}", self.message, self.is_cut, 11, 3)
        if not request.get("stream"):
            return Raw(200, dialect.whole(answer, request))
        text = "".join(f"{event}\n\n" for event in dialect.stream(answer, request))
        return Raw(200, text.encode(), {"Content-Type": "text/event-stream"})
