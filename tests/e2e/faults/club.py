"""A tracker and peers, each a `tipoff` process, on loopback or on hosts of their own."""

PRODUCTS = 10_000
ALONE = PRODUCTS / 2  # Probes to find the one good product with no tips.
GOOD = "p7777"


class Club:
    def __init__(self, processes, network=None):
        self.processes = processes
        self.network = network
        self.peers = {}
        catalogue = "".join(f"p{number},Product {number}\n" for number in range(PRODUCTS))
        (processes.folder / "products.csv").write_text(f"id,title\n{catalogue}")

    def on(self, host):
        return self.network.on(host) if self.network else ()

    def start_tracker(self, listen=None, *options):
        if self.network and listen is None:
            listen = f"{self.network.address('tracker')}:7465"
        self.tracker = self.processes.tracker(
            *("--catalog", "products.csv", *options),
            listen=listen or "127.0.0.1:0",
            prefix=self.on("tracker"),
        )
        self.invite = self.processes.invite("--uses", "unlimited")

    def join(self, *hosts, options=(), env=None):
        for host in hosts:
            resumes = (self.processes.folder / host).exists()
            arguments = () if resumes else (self.invite, *options)
            self.peers[host] = self.processes.join(host, *arguments, prefix=self.on(host), env=env)

    def tipoff(self, host, *arguments, **options):
        return self.processes.json(*arguments, "--home", host, prefix=self.on(host), **options)

    def status(self, host):
        return self.tipoff(host, "status", status=None)

    def like(self, *hosts, product=GOOD):
        for host in hosts:
            self.tipoff(host, "rate", product, "good")

    def assert_finds(self, host, product=GOOD, **options):
        """By a tip, and with a small fraction of the probes that searching alone would take."""
        budget = int(ALONE / 25)
        result = self.tipoff(
            host, "search", "--probe-cmd", f"test {{id}} = {product}", "--budget", budget, **options
        )
        assert [found["id"] for found in result["found"]] == [product]
        assert result["answers"] > 0
        return result
