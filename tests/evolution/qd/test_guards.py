from evolution.qd import illuminate, unchecked
from tests.helpers.qd import SMALL_BATCH
from tests.helpers.qd_plugins import Bowl


@unchecked
class UncheckedBowl(Bowl):
    parallel = "threads"

    def evaluate(self, genomes, seeds):
        self.received_view = not genomes.flags.owndata
        return super().evaluate(genomes, seeds)


class DerivedBowl(UncheckedBowl):
    pass


def test_unchecked_domain_receives_views():
    domain = illuminate(UncheckedBowl(), evaluations=100, **SMALL_BATCH).domain
    assert domain.received_view


def test_subclass_of_an_unchecked_domain_receives_copies():
    domain = illuminate(DerivedBowl(), evaluations=100, **SMALL_BATCH).domain
    assert not domain.received_view
