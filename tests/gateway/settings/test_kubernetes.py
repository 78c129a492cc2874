import pytest

from gateway.parts.machines import clusters_in
from gateway.settings import load
from tests.gateway.settings.test_loading import LOCAL, problems

_TABLE = '[machines.k8s.kubernetes]\nimage = "example.org/work:1"\n'


def test_the_table_shapes_the_pod(home):
    home.write(home.config, f'{_TABLE}namespace = "w"\nvolume = "v"\nresources.limits = {{ cpu = 2 }}')
    spec = clusters_in(load(running=False)).pods("k8s", "me").manifest("p")["spec"]
    (container,) = spec["containers"]
    assert container["image"] == "example.org/work:1" and spec["automountServiceAccountToken"] is False
    assert container["resources"] == {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"cpu": "2"}}
    assert spec["volumes"][0]["persistentVolumeClaim"] == {"claimName": "v"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[machines.k8s.kubernetes]\nvolume = 'v'", "Is missing"),
        (f"{_TABLE}namespace = 'My Work'", "a name in Kubernetes"),
        (f"{_TABLE}namespase = 'a'", "Did you mean namespace?"),
        (f"{_TABLE}resources.limit = {{}}", "Did you mean limits?"),
        (f"{_TABLE}resources.limits.memory = '4 GB'", "such as 2, 500m or 4Gi"),
        (f"[machines.k8s]\nssh = 'big'\n{_TABLE}", "either ssh or container"),
        (f"[machines.k8s]\ncpus = 2\n{_TABLE}", "no meaning with kubernetes"),
        (f"{_TABLE}[workspaces.a]\npath = 'SHOP'\nmachine = 'k8s'\nwrite = ['SHOP']", "no further folders"),
        (
            f"{_TABLE}[workspaces.a]\npath = 'SHOP'\nmachine = 'k8s'\n[workspaces.b]\npath = 'SHOP'",
            "Clone it",
        ),
    ],
)
def test_a_mistake_is_named(home, text, said):
    (shop := home.root / "shop").mkdir()
    home.write(home.config, text.replace("SHOP", str(shop)))
    home.export(**LOCAL)
    assert said in " ".join(problems())
