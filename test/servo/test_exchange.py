from simreal_deploy.servo.exchange import Exchange


def asked_ticks(exchange, ticks):
    return [tick for tick in ticks if exchange.tick(0.002 * tick, tick, 0.0)]


def test_a_rate_that_does_not_divide_the_servos_holds_on_average():
    exchange = Exchange(0.002)
    exchange.begin(1 / 30, running=True)
    assert len(asked_ticks(exchange, range(5000))) == 300


def test_only_a_newer_answer_to_a_recent_state_counts():
    exchange = Exchange(0.002)
    exchange.begin(0.02, running=True)
    assert asked_ticks(exchange, range(101))[-2:] == [90, 100]
    verdicts = [exchange.accept(stamp, 0.2) for stamp in (40, 777, 90, 80, 90, 100)]
    assert verdicts == [False, False, True, False, False, True]
    assert (exchange.refused, exchange.unanswered) == (4, None)


def test_an_answer_from_before_start_does_not_count():
    exchange = Exchange(0.002)
    exchange.begin(0.02, running=False)
    asked_ticks(exchange, range(3))
    exchange.begin(0.02, running=True)
    assert asked_ticks(exchange, range(3, 5)) == [3]
    assert not exchange.accept(0, 0.01)
