import threading

from bovw._runtime import parallel


def test_results_keep_their_order_and_workers_do_not_nest():
    def work(number):
        return number, parallel.worker_count(4)

    assert list(parallel.imap(work, range(50), 3)) == [(number, 1) for number in range(50)]


def test_a_worker_can_discard_the_stream_that_it_works_for():
    is_suspended, is_closed = threading.Event(), threading.Event()

    def work(number):
        if number == 1 and is_suspended.wait(30):
            results.close()  # as the garbage collector may
            is_closed.set()

    results = parallel.imap(work, range(2), 2)
    next(results)
    is_suspended.set()
    assert is_closed.wait(30)
