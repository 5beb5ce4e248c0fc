"""A compose volume that version 0.1.0 wrote still opens."""

from tipoff.lab.cluster.persistence import SavedPlan, SavedResults
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.cluster.state import ClusterState
from tipoff.lab.worlds import Scenario

SCENARIO = b'{"products":10,"types":1,"good":2,"peers":2,"strategy":"paper"}'
PLAN = b'{"configured":%b,"plan":["Plan",%b,"invite",3,true,false,0],"guest":"guest"}'
RESULTS = b"""{"earlier":[],"latest":{"run":3,"strategy":"paper","attack":"mimic","honest":1,
"malicious":1,"products":10,"searchers":1,"finished":0,"satisfied":1.0,"probes":1,
"mean_probes":1.0,"asks":0,"answers":0,"asks_per_probe":0.0,"solo":3.6666666666666665,"bound":10.0,
"rejected":{},"curve":[[1.0,1.0]],"faced":{"mimic":1}},
"searchers":{"0":{"probes":1,"found":1,"finished":false,"adviser":"eg=="}},"milestones":[1],
"recent":[[0,["Probed",4,{"good":true,"grade":1,"scale":"verdict","imported":false,"private":false,
"expires":null},"eg=="]]],"tried":{"liar":1},"found":{"liar":1},"liars":["eg=="]}"""


async def test_the_plan_and_results_of_the_first_version_are_restored():
    scenario = Scenario(products=10, types=1, good=2, peers=2, strategy="paper")
    async with local_cluster(scenario, scenario.world()) as controller:
        admin = controller.admin
        await admin.store.set_setting("test standing", PLAN % (SCENARIO, SCENARIO))
        await admin.store.set_setting("test record", RESULTS)
        saved, results = await SavedPlan.load(admin), await SavedResults.load(admin)
    assert (saved.configured, saved.plan.run, saved.guest) == (scenario, 3, "guest")
    state = ClusterState(scenario.world(), saved.plan)
    results.restore(state)
    result = state.result()
    assert (result.finished, result.satisfied, result.faced) == (1, 1, {"mimic": 1})
    assert state.source(b"z") == "liar"
