import sys

import pandas as pd
import pytest

from bovw import BovwError, BovwWarning, list_images, list_labeled_images


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def labelled(folder, table=None):
    paths, labels = list_labeled_images(folder, table)
    return {
        path.relative_to(folder).as_posix(): label
        for path, label in zip(paths, labels, strict=True)
    }


def test_clutter_is_neither_image_nor_class(tmp_path):
    make(tmp_path, "cat/b.JPG", "cat/deep/a.png", "dog/c.heic", "cat/._b.JPG", "cat/Thumbs.db")
    make(tmp_path, ".DS_Store", "__MACOSX/cat/x.jpg", ".ipynb_checkpoints/x.png", "notes.txt")
    assert labelled(tmp_path) == {"cat/b.JPG": "cat", "cat/deep/a.png": "cat", "dog/c.heic": "dog"}


def test_an_image_outside_every_class_is_reported(tmp_path):
    make(tmp_path, "cat/a.jpg", "loose.jpg")
    with pytest.warns(BovwWarning, match=r"loose\.jpg"):
        assert labelled(tmp_path) == {"cat/a.jpg": "cat"}


def test_nothing_to_list_is_an_error(tmp_path):
    with pytest.raises(BovwError, match="no images in"):
        list_images(tmp_path)
    with pytest.raises(BovwError, match="does not exist"):
        list_images(tmp_path / "missing")


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_links_are_followed_but_not_in_circles(tmp_path):
    make(tmp_path, "photos/a.jpg", "elsewhere/b.jpg")
    (tmp_path / "photos/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "photos/loop").symlink_to(tmp_path / "photos")
    (tmp_path / "photos/self").symlink_to(tmp_path / "photos/self")
    assert [path.name for path in list_images(tmp_path / "photos")] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "path,label\nsub/1.jpg,café\n2.png,007\n",
        "sub/1.jpg,café\n2.png,007",
        "My photos, 2026\r\n\r\nClass;File\r\ncafé;sub\\1.JPG\r\n;\r\n007;2.png\r\nTotal 2\r\n",
        "id\tnote\tLabel\n1\ta, b\tcafé\n2\t\t007\n",
        'sep=,\n,image,category,\n1, "./sub/1.jpg" , café ,\n2,images/2.png,007,\n'.replace(
            '" ', '"'
        ),
    ],
)
def test_a_labels_table_as_people_save_it(tmp_path, text, encoding):
    make(tmp_path, "images/sub/1.jpg", "images/2.png")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    found = labelled(tmp_path / "images", tmp_path / "labels.csv")
    assert found == {"sub/1.jpg": "café", "2.png": "007"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x/a.jpg,cat\nc.jpg,dog", "line 3: there is no image 'c.jpg'"),
        ("x/a.jpg,cat\nx/a.jpg,dog", "line 3: 'x/a.jpg' is already labelled 'cat'"),
        ("a.jpg,cat", "line 2: 2 images fit"),
        ("x/a.jpg,cat,big", "name it 'label'"),
        ("q,cat", "no column of"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, rows, message):
    make(tmp_path, "x/a.jpg", "y/a.jpg")
    (tmp_path / "labels.csv").write_text(f"file,kind\n{rows}\n")
    with pytest.raises(BovwError, match=message):
        list_labeled_images(tmp_path, tmp_path / "labels.csv")


def test_a_class_is_one_whatever_its_case(tmp_path):
    make(tmp_path, *(f"{number}.jpg" for number in range(5)))
    (tmp_path / "labels.csv").write_text("0.jpg,CAT\n1.jpg,cat\n2.jpg,cat\n3.jpg,a\n4.jpg,A\n")
    assert list_labeled_images(tmp_path, tmp_path / "labels.csv")[1] == [*["cat"] * 3, "a", "A"]


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_a_table_may_name_images_through_a_link(tmp_path):
    make(tmp_path, "disk/photos/a.jpg")
    (tmp_path / "images").symlink_to(tmp_path / "disk/photos")
    (tmp_path / "labels.csv").write_text("images/a.jpg,cat")
    assert labelled(tmp_path / "images", tmp_path / "labels.csv") == {"a.jpg": "cat"}


@pytest.mark.parametrize(
    ("one", "zero"), [(" 1", " 0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", "")]
)
def test_a_column_for_each_class(tmp_path, one, zero):
    make(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    table, head = (
        tmp_path / "labels.csv",
        f"file,split, cat, dog\na.jpg,train,{one},{zero}\nb.jpg,val,{zero},{one}\n",
    )
    table.write_text(f"{head}c.jpg,test,{zero},{zero}\n")
    with pytest.warns(BovwWarning, match=r"c\.jpg"):
        assert labelled(tmp_path, table) == {"a.jpg": "cat", "b.jpg": "dog"}
    table.write_text(f"{head}c.jpg,test,{one},{one}\n")
    with pytest.raises(BovwError, match=r"line 4: 'c\.jpg' has several classes, cat and dog"):
        labelled(tmp_path, table)


@pytest.mark.parametrize(
    "text",
    [
        "file,set,kind\n1.jpg,Training,cat\n2.jpg,Training,dog\n1.jpg,validation,dog\n3.jpg,test,cat",
        "train/1.jpg,cat\ntrain/2.jpg,dog\nval\\1.jpg,dog\ntest/3.jpg,cat",
    ],
)
def test_one_table_for_all_the_parts(tmp_path, text):
    make(tmp_path, "train/1.jpg", "train/2.jpg", "val/1.jpg", "test/3.jpg")
    (table := tmp_path / "labels.csv").write_text(text)
    assert list(labelled(tmp_path, table).values()) == ["cat", "cat", "dog", "dog"]
    assert labelled(tmp_path / "train", table) == {"1.jpg": "cat", "2.jpg": "dog"}
    assert labelled(tmp_path / "val", table) == {"1.jpg": "dog"}


def test_a_split_column_drops_no_image_of_the_folder(tmp_path):
    make(tmp_path, "train/a.jpg", "train/b.jpg")
    (table := tmp_path / "labels.csv").write_text("a.jpg,train,cat\nb.jpg,val,dog\nc.jpg,test,dog")
    assert labelled(tmp_path / "train", table) == {"a.jpg": "cat", "b.jpg": "dog"}


def test_labels_in_a_workbook(tmp_path):
    make(tmp_path, "7.jpg", "8.jpg")
    pd.DataFrame({"image": [7, 8], "class": [1, 2]}).to_excel(tmp_path / "labels.xlsx")
    assert labelled(tmp_path, tmp_path / "labels.xlsx") == {"7.jpg": "1", "8.jpg": "2"}
