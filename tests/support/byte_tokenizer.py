"""A tokenizer that needs no library."""

END = 0


class Bytes:
    """A tokenizer with a token for each byte."""

    chat_template, eos_token_id = "present", END

    def apply_chat_template(self, messages, tools, **_):
        names = [tool["function"]["name"] for tool in tools or ()]
        return (
            f"{names}" + "".join(f"{m['role']}:{m['content']}\0" for m in messages) + "assistant:"
        )

    def encode(self, text, **_):
        return list(text.encode())

    def decode(self, ids, **_):
        return bytes(ids).decode()
