import os

from core.git.trees import remove_tree


def nest(folder, depth):
    descriptor = os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("deep", dir_fd=descriptor)
        parent, descriptor = descriptor, os.open("deep", os.O_RDONLY, dir_fd=descriptor)
        os.close(parent)
    os.close(descriptor)


async def test_a_tree_of_any_depth_is_removed_and_no_link_is_followed(tmp_path, workspace):
    (kept := tmp_path / "kept").write_text("x")
    (workspace / "link").symlink_to(tmp_path)
    nest(workspace, 1100)
    await remove_tree(workspace)
    await remove_tree(workspace)
    assert list(tmp_path.iterdir()) == [kept]
