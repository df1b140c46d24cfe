import threading

from extractor.base.threads import Pool
from extractor.parse.link import BYTES_UNDER_WAY, Link


def test_downloads_wait_while_the_link_is_full_and_all_get_their_turn():
    link, started = Link(), threading.Event()

    def download():
        with link.carrying(BYTES_UNDER_WAY // 2):
            started.set()

    with Pool(8) as pool:
        with link.carrying(BYTES_UNDER_WAY - 1), link.carrying(10 * BYTES_UNDER_WAY):
            waiting = [pool.submit(download) for _ in range(8)]
            assert not started.wait(0.05)
        for each in waiting:
            each.result(timeout=30)
