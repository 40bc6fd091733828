from pacman_env.utils.pages import render_page


def test_page_escapes_values_and_inlines_the_style_sheet(tmp_path):
    template = tmp_path / "example.html"
    content = "<a href='{{ file | data_url('text/plain') }}'></a><script>{{ title | tojson }}</script>"
    template.write_text('{% extends "base.html" %}{% block content %}' + content + "{% endblock %}", encoding="utf-8")
    page = render_page(template, title="</script><b>Łukasz", file=b"abc")
    assert "<h1>&lt;/script&gt;&lt;b&gt;Łukasz</h1>" in page
    assert page.count("</script>") == 1
    assert "data:text/plain;base64,YWJj" in page
    assert "border-collapse" in page
