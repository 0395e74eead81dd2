//! A CA under measurement: Puppet Server, or one or more pupca processes, on an estate.

use std::time::{Duration, Instant};

use pupca_tests::lab::PuppetServer;
use pupca_tests::{Call, Connection, Pupca, arg, read, unused_port, write};

use crate::cache;
use crate::estate::Estate;
use crate::machine::{CpuMeter, resident_bytes};
use crate::report::progress;
use crate::timing::timed;
use crate::wire::Dialler;

pub struct Server<'a> {
    pub estate: &'a Estate,
    /// Seconds that `pupca init --from-cadir` took.
    pub adoption: Option<f64>,
    pub agent: Dialler,
    pub admin: Dialler,
    program: Program,
}

enum Program {
    Puppet(PuppetServer),
    Pupca(Vec<Pupca>),
}

#[derive(Clone, Copy)]
pub enum Stop {
    Clean,
    Crash,
}

impl<'a> Server<'a> {
    /// With the package's heap, JIT and access log, on a copy of the cadir.
    pub fn puppet(estate: &'a Estate) -> Self {
        progress("starting Puppet Server");
        let mut puppet = PuppetServer::on_cadir("estate".as_ref());
        cache::copy(&estate.cadir(), &puppet.path("estate"));
        let access_log = read("/etc/puppet/puppetserver/request-logging.xml");
        write(puppet.path("access.xml"), access_log.replace("/var/log/puppetserver", &arg(puppet.path("log"))));
        puppet.configure(&format!("webserver.access-log-config: {:?}", puppet.path("access.xml")));
        puppet.full_jit = true;
        puppet.start();
        Self::new(estate, None, Program::Puppet(puppet))
    }

    /// Adopts the estate into `pupca`, which has no CA yet, and serves it with `--autosign all`.
    pub fn adopting(estate: &'a Estate, pupca: Pupca) -> Self {
        progress(format_args!("adopting {}", estate.describe()));
        let adopt = || pupca.command(&["init", "--from-cadir", &arg(estate.cadir())]).output().expect("running pupca");
        let (seconds, adopted) = timed(adopt);
        assert!(adopted.status.success(), "{}", String::from_utf8_lossy(&adopted.stderr));
        let mut server = Self::new(estate, Some(seconds), Program::Pupca(Vec::new()));
        server.add(pupca);
        server
    }

    /// Starts one more pupca process, and returns the seconds until it is ready.
    pub fn add(&mut self, mut pupca: Pupca) -> f64 {
        let Program::Pupca(replicas) = &mut self.program else { panic!("Puppet Server has no replicas") };
        pupca.args.extend(["--autosign", "all"].map(String::from));
        pupca.set_port(unused_port());
        let seconds = until_ready(&self.agent, pupca.port(), || pupca.start());
        replicas.push(pupca);
        seconds
    }

    /// Stops the first process, and returns the seconds from starting it again until it is ready.
    pub fn restart(&mut self, stop: Stop) -> f64 {
        match &mut self.program {
            Program::Puppet(puppet) => {
                puppet.stop();
                until_ready(&self.agent, puppet.port(), || puppet.start())
            }
            Program::Pupca(replicas) => {
                let pupca = &mut replicas[0];
                match stop {
                    Stop::Clean => assert!(pupca.stop().success(), "pupca did not stop cleanly"),
                    Stop::Crash => pupca.kill(),
                }
                // The harness reads the whole log before a start.
                pupca.file("stderr.log", "");
                until_ready(&self.agent, pupca.port(), || pupca.start())
            }
        }
    }

    /// Empty for Puppet Server.
    pub fn replicas(&self) -> &[Pupca] {
        match &self.program {
            Program::Puppet(_) => &[],
            Program::Pupca(replicas) => replicas,
        }
    }

    pub fn ports(&self) -> Vec<u16> {
        self.processes().into_iter().map(|(port, _)| port).collect()
    }

    /// A new anonymous connection. Replicas take turns, as behind a load balancer.
    pub fn connect(&self, turn: usize) -> Connection {
        let ports = self.ports();
        self.agent.connect(ports[turn % ports.len()])
    }

    pub fn connect_as_admin(&self) -> Connection {
        self.admin.connect(self.ports()[0])
    }

    /// The CPU seconds that all its processes use while `job` runs.
    pub fn cpu_during<T>(&self, job: impl FnOnce() -> T) -> (f64, T) {
        let meters: Vec<_> = self.processes().into_iter().map(|(_, pid)| CpuMeter::start(pid)).collect();
        let result = job();
        (meters.iter().map(CpuMeter::seconds).sum(), result)
    }

    /// Of its largest process.
    pub fn resident_bytes(&self) -> f64 {
        self.processes().into_iter().map(|(_, pid)| resident_bytes(pid)).fold(0.0, f64::max)
    }

    fn new(estate: &'a Estate, adoption: Option<f64>, program: Program) -> Self {
        let ca = estate.issuer().cert;
        Self {
            estate,
            adoption,
            agent: Dialler::new(&ca, None),
            admin: Dialler::new(&ca, Some(estate.admin())),
            program,
        }
    }

    /// The port and id of each.
    fn processes(&self) -> Vec<(u16, u32)> {
        match &self.program {
            Program::Puppet(puppet) => vec![(puppet.port(), puppet.process().pid())],
            Program::Pupca(replicas) => replicas.iter().map(|pupca| (pupca.port(), pupca.process().pid())).collect(),
        }
    }
}

/// Seconds from `start` until the status route says `running`. The harness's own polling is too coarse for that.
fn until_ready(dialler: &Dialler, port: u16, start: impl FnOnce() + Send) -> f64 {
    let probe = || dialler.try_connect(port)?.send(&Call::new("GET", "/status/v1/simple"));
    std::thread::scope(|scope| {
        let started = Instant::now();
        let starting = scope.spawn(start);
        loop {
            let was_last_chance = starting.is_finished();
            let answer = probe();
            if answer.as_ref().is_ok_and(|answer| answer.body == b"running") {
                return started.elapsed().as_secs_f64();
            }
            assert!(!was_last_chance, "the server did not become ready: {answer:?}");
            std::thread::sleep((started.elapsed() / 100).max(Duration::from_micros(500)));
        }
    })
}
