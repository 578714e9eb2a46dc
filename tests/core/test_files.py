from concurrent.futures import ThreadPoolExecutor

from metagate.core.files import write_atomically


def test_threads_that_write_one_file_leave_one_whole_version(tmp_path):
    path, versions = tmp_path / "file", [bytes([n]) * 50_000 for n in range(40)]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda content: write_atomically(path, content), versions))

    assert path.read_bytes() in versions
    assert list(tmp_path.iterdir()) == [path]
