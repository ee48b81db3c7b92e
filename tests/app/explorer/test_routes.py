import re

from tests.servers import answered, refused


def test_the_page_is_served_whole_under_a_strict_policy(api):
    page = api.get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "://" not in page.text
    for link in re.findall(r'(?:src|href)="([^"#]+)"', page.text):
        assert api.get(f"/{link}").status_code == 200, link
    refused(api.get("/explorer/%2e%2e/settings.py"), 404)


def test_a_file_is_read_by_its_name_and_columns(api, graph):
    def add(name, text):
        return answered(api.post(f"{graph}/files", params={"name": name}, content=text))

    assert add("people.tsv", "id\tage\nann\t31\nbo\t47\n")["nodes"] == {"created": 2, "merged": 0}
    assert add("ties.csv", "Source,Target\nann,cy\n")["edges"] == {"created": 1, "nodesCreated": 1}
    assert "old.xls" in refused(api.post(f"{graph}/files?name=old.xls", content="x"))


def test_a_table_alone_is_numbered_and_gets_a_distance(api, graph):
    answered(api.post(f"{graph}/files?name=a.csv&alone=true", content="x,y,class\n1,2,0\n3,4,1\n"))
    assert [row["_id"] for row in answered(api.get(f"{graph}/nodes"))["rows"]] == ["1", "2"]
    assert answered(api.get(f"{graph}/distance")) == {"config": {"nodeProperty": ["x", "y"]}}
