"""Builds episode records directly, for tests of what reads them."""

from harness_gym.rollouts import EpisodeRecord, StepRecord

MARKUP = (
    "</script></textarea></title><script>window.hit=1</script>"
    '<img src=x onerror="window.hit=1"><b id="planted">{{ 7 * 7 }}</b><!--'
)


def episode(task, harness, score, reply="Done.", **fields):
    prompt = [{"role": "system", "content": "Work."}, {"role": "user", "content": f"Do {task}."}]
    step = StepRecord("act", 0, 0, prompt, {"role": "assistant", "content": reply})
    ending = "error" if score is None else "answer"
    given = {"env": "Made-v0", "source": "made", "seed": 0, "end_reason": ending, "steps": [step]}
    return EpisodeRecord(task=task, harness=harness, score=score, reward=score, **given | fields)
