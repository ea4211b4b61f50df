import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.errors import InputError
from monai_retina.files.points import POINT_STYLES, read_landmarks, read_marks, read_points, write_points

COORDINATES = st.integers(-500, 15_000_000).map(lambda thousandths: thousandths / 1000)
MARKS = [[12.5, 40], [130, 7.25]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "marks.csv").write_bytes(text.encode())
        return tmp_path / "marks.csv"

    return save


@given(st.lists(st.tuples(COORDINATES, COORDINATES, st.floats(0, 1))), st.sampled_from(list(POINT_STYLES)))
def test_every_style_reads_back_exactly(tmp_path_factory, rows, style):
    path, points = tmp_path_factory.mktemp("points") / "a.csv", np.reshape(rows, (-1, 3))
    write_points(path, points, style=style)
    for origin in (None, POINT_STYLES[style].origin):
        assert np.array_equal(read_points(path, origin=origin), points[:, :2])


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("csv", "x,y,score\n3.0,7.5,0.9\n"),
        ("metricks", "4.0,8.5\n"),
        ("imagej", "X,Y\n3.0,7.5\n"),
        ("napari", "index,axis-0,axis-1\n0,7.5,3.0\n"),
    ],
)
def test_each_tool_gets_its_own_layout(tmp_path, style, text):
    write_points(tmp_path / "a.csv", np.array([[3, 7.5, 0.9]]), style=style)
    assert (tmp_path / "a.csv").read_bytes().decode() == text


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("13.5\t41\r\n131\t8.25\r\n", id="duke"),
        pytest.param("   1.35e+01   4.1e+01\n   1.31e+02   8.25e+00\n", id="matlab ascii"),
        pytest.param("13.5,41,1\n131,8.25,2\n", id="conemapper"),
        pytest.param("#frame,0\n#meta,a,b,c\n12.5,40\n#del,5,5\n130,7.25\n", id="nih"),
        pytest.param(" ,Area,Mean,X,Y\n1,0,9,12.500,40.000\n2,0,9,130.000,7.250\n", id="imagej points"),
        pytest.param(" \tArea\tX\tY\n1\t12\t13.000\t40.500\n2\t9\t130.500\t7.750\n", id="imagej centroids"),
        pytest.param("index,axis-0,axis-1,axis-2\n0,1.0,40,12.5\n1,1.0,7.25,130\n", id="napari on a slice"),
        pytest.param("\ufeffCones: x and y;\n;\nY (px);X (px)\n40;12,5\n\n7,25;130\n;\n", id="excel in german"),
        pytest.param("Subject one\n13,5;41\n131;8,25\n", id="title without header"),
        pytest.param('x,y\n"12,5",40\n130,"7,25"\n', id="quoted decimal commas"),
        pytest.param("#frame,0\n#frame,1\n12.5,40\n130,7.25\n#frame,2\n", id="nih with empty frames"),
        pytest.param("13.5,41,1\n20,20,0\n131,8.25,2\n", id="conemapper with a cone taken out"),
        pytest.param("13.5,41,0\n131,8.25,0\n", id="a third column of zeros"),
        pytest.param(" ,Label,X,Y,Slice\n1,,12.5,40,1\n2,,130,7.25,1\n3,Mean,71,23,1\n4,SD,83,23,0\n", id="summary"),
        pytest.param(" \tX\tY\n1\t12.5\t40\n2\t130\t7.25\nMin\t12.5\t7.25\n", id="summary without a label column"),
        pytest.param("Label,X,Y\na.tif:1-2,12.5,40\na.tif:3-4,130,7.25\n", id="imagej with named selections"),
        pytest.param("index,axis-0,axis-1,axis-2,axis-3\n0,2,1,40,12.5\n1,2,1,7.25,130\n", id="napari in four axes"),
        pytest.param("Type,Slice,X,Y,X(µm),Y(µm)\n1,1,12.5,40,6,20\n1,1,130,7.25,65,3\n", id="cell counter"),
        pytest.param("X,Y\n12.5,40\n130,7.25\n71.25,23.625\n83.085,23.158\n12.5,7.25\n130,40\n", id="bare summary"),
        pytest.param("Y,X, \n40,12.5,1\n7.25,130,2\n", id="row numbers last"),
        pytest.param("# x y\n12.5 40\n130 7.25\n", id="numpy"),
    ],
)
def test_files_as_tools_save_them(saved, text):
    assert read_points(saved(text), shape=(50, 140)).tolist() == MARKS


@given(st.lists(st.tuples(COORDINATES, COORDINATES), min_size=1), st.sampled_from([";", "\t"]), st.sampled_from(".,"))
def test_any_separator_and_decimal_mark(tmp_path_factory, rows, separator, mark):
    path = tmp_path_factory.mktemp("points") / "a.csv"
    lines = [f"x{separator}y", *(f"{x:.3f}{separator}{y:.4f}".replace(".", mark) for x, y in rows)]
    path.write_text("\n".join(lines), encoding="utf-8")
    assert np.array_equal(read_points(path), rows)


def test_origin_overrides_the_default(saved):
    assert read_points(saved("12.5,40\n130,7.25"), origin=0).tolist() == MARKS
    assert read_points(saved("x,y\n13.5,41\n131,8.25"), origin=1).tolist() == MARKS


@pytest.mark.parametrize("text", ["", "\n", "x,y,score\n", "#frame,0\n"])
def test_no_marks(saved, text):
    assert read_points(saved(text), shape=(5, 5)).shape == (0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n40,130\n", "line 3: .* outside the image, which is 140 wide and 50 high"),
        ("x,y\n1,2\n3,\n", "line 3: a coordinate is missing"),
        ("x,y\n1,nan\n", "line 2: 'nan' is not a number"),
        ("x,y\n12,5,40\n", "line 2: there are more cells"),
        ("x_um,y_um\n1,2\n", "line 1: .* in µm"),
        ("1x,2\n3,4\n", "line 1: .* neither a mark"),
        ("3,4\n#N/A,#N/A\n", "line 2: '#N/A' is not a number"),
        ("1,20,30\n2,25,35\n", "3 columns and no header"),
        ("12\t40\n1.130\t7\n", "line 2: '1.130' could be a fraction or thousands"),
        ("5,5\n0,7\n", "line 2: .* put 0 in the manifest's `origin`"),
        ("x,y,x,y\n1,2,3,4\n", "several x or y"),
        ("index,axis-0,axis-1,axis-2\n0,0,1,1\n1,1,2,2\n", "several slices"),
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,polygon,0,1,1\n", "shapes layer"),
        ("index,axis-0,axis-1,axis-2,axis-3\n0,0,0,1,1\n1,0,1,2,2\n", "several slices: `axis-1`"),
        ("#frame,0\n1,1\n#frame,1\n2,2\n", "line 4: .* several frames"),
        ("X,Y,Slice\n1,1,1\n2,2,2\n", "several slices"),
        ("X,Y,Frame\n1,1,1\n2,2,2\n", "several frames"),
        ("X,Y,Ch\n1,1,1\n2,2,2\n", "several channels"),
        ("X,Y,Counter,Count\n1,1,0,1\n2,2,1,1\n", "several counters"),
        ("Type,X,Y\n1,1,1\n2,2,2\n", "several counters"),
        ("Label,X,Y\na.tif,1,1\nb.tif,2,2\n", "several images"),
        ("# x_um y_um\n1 2\n", "in µm"),
        ("X [µm];Y [µm]\n1;2\n", "in µm"),
        ("x (mm),y (mm)\n1,2\n", "in mm"),
        ("some notes\n", "neither x and y columns"),
    ],
)
def test_doubtful_files_are_refused_by_line(saved, text, message):
    with pytest.raises(InputError, match=rf"marks\.csv.*{message}"):
        read_points(saved(text), shape=(50, 140))


def test_a_summary_row_needs_no_class(saved):
    marks = read_marks(saved("Label,X,Y,class\n,1,1,rod\n,2,2,cone\nMean,1.5,1.5,\n"), classes=("cone", "rod"))
    assert marks.classes.tolist() == [2, 1]


GRID = np.mgrid[4:200:8, 4:200:8].reshape(2, -1).T.astype(float)


def spread(saved, points, header="X,Y", region=None, um_per_px=0.5):
    path = saved("\n".join([header, *(f"{x:.4f},{y:.4f}" for x, y in points)]))
    region = np.ones((200, 200), bool) if region is None else region
    return len(read_marks(path, shape=region.shape, region=lambda: region, um_per_px=um_per_px).points)


@pytest.mark.parametrize(("unit", "scale", "message"), [(0.5, 0.5, "µm"), (0.85, 0.85, "µm"), (1 / 72, None, "inches")])
def test_marks_from_a_calibrated_image_are_refused(saved, unit, scale, message):
    with pytest.raises(InputError, match=message):
        spread(saved, GRID * unit, um_per_px=scale)


def test_marks_on_a_part_of_the_image_are_not_taken_for_micrometres(saved):
    corner = np.zeros((200, 200), bool)
    corner[:100, :100] = True
    assert spread(saved, GRID / 2, region=corner) == spread(saved, GRID / 2, "x_px,y_px") == len(GRID)
    assert spread(saved, GRID / 2 + 50) == spread(saved, GRID * (0.5, 1)) == spread(saved, GRID / 3) == len(GRID)
    assert spread(saved, GRID * 0.8 + 20, um_per_px=0.9) == len(GRID)


def test_landmarks_go_by_column_name(saved):
    fixed, moving = read_landmarks(saved("Pairs\nMoving X;Moving Y;Fixed X;Fixed Y\n1,5;2;3;4\n"))
    assert (fixed.tolist(), moving.tolist()) == ([[3, 4]], [[1.5, 2]])
    with pytest.raises(InputError, match="fixed_x, fixed_y, moving_x, moving_y"):
        read_landmarks(saved("1,2,3,4\n"))
