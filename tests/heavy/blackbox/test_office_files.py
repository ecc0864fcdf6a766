import pytest

from harness_gym.envs.clawgym.jobbench.source import JobBenchTasks
from harness_space import ToolCall
from support.benchmarks import ScriptedJudge, write_jobbench
from support.playing import play

pytestmark = pytest.mark.heavy
WRITE = """
import zipfile, openpyxl, pptx
from matplotlib.figure import Figure

book = openpyxl.Workbook()
book.active.append(["in-sheet", 21, "=B1*2"])
book.save("output/a.xlsx")

deck = pptx.Presentation()
slide = deck.slides.add_slide(deck.slide_layouts[0])
slide.shapes.title.text = "on-slide"
slide.shapes.add_table(1, 1, 0, 0, 99, 99).table.cell(0, 0).text = "in-table"
slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "in-group"
deck.save("output/b.pptx")

figure = Figure()
figure.text(0.1, 0.5, "onpage")
figure.savefig("output/c.pdf")

with zipfile.ZipFile("output/d.docx", "w") as document:
    document.writestr(
        "word/document.xml",
        '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        "<w:body><w:p><w:r><w:t>in-document</w:t></w:r></w:p></w:body></w:document>",
    )
open("output/e.xlsx", "w").write("damaged")
"""


def test_jobbenchs_judge_reads_office_files(make, tmp_path):
    for module in JobBenchTasks.modules:
        pytest.importorskip(module)
    judge = ScriptedJudge({"passed": [True, True]}, {"passed": [False]})
    env = make(tasks=write_jobbench(tmp_path / "t"), task_judge=judge)
    assert play(env, [ToolCall("execute_python", {"code": WRITE})])[1] == 0.75
    text = judge.questions[0]
    for words in (
        "in-sheet\t21\t=B1*2",
        "on-slide",
        "in-table",
        "in-group",
        "onpage",
        "in-document",
    ):
        assert words in text
    assert text.count("cannot be read") == 1
