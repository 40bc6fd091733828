from pacman_env.utils.tables import format_text_table


def test_columns_align_by_display_width():
    rows = [("name", "score", "note"), ("李雷", "7", ""), ("Zoe\u0308", "1,200", "late")]
    assert format_text_table(rows, "<><").splitlines() == [
        "name  score  note",
        "李雷      7",
        "Zoe\u0308   1,200  late",
    ]
