//! Finding programs and ports, running a child process, and waiting for a condition.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process, setrlimit};
use tempfile::NamedTempFile;

/// Long, because it only delays a test that is going to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Where `scripts/tools` installs.
pub fn tools() -> PathBuf {
    env::var_os("PORTCULLIS_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from)
}

/// A program that `scripts/tools` linked, or one on PATH.
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    std::iter::once(tools().join("bin"))
        .chain(env::split_paths(&path))
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
        .unwrap_or_else(|| panic!("{name} is missing: run `scripts/tools {name}`"))
}

/// A TCP port that stays ours while its server is down, even against another run of the suite.
///
/// The claim is a UDP socket with the same number. The range is below the ephemeral ports, also
/// with the 10,000 that Redis Cluster adds for its bus.
pub fn free_port() -> u16 {
    static CLAIMS: LazyLock<Mutex<Vec<UdpSocket>>> = LazyLock::new(|| {
        // Claims and bursts need more than the usual 1,024 descriptors. Children inherit this.
        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        setrlimit(Resource::Nofile, files).unwrap();
        Mutex::default()
    });
    let mut claims = CLAIMS.lock().unwrap();
    loop {
        let port = rand::random_range(12_000..22_000);
        if let Ok(claim) = UdpSocket::bind(("127.0.0.1", port))
            && TcpListener::bind(("127.0.0.1", port)).is_ok()
        {
            claims.push(claim);
            return port;
        }
    }
}

/// Polls until `condition` holds, and fails the test with `what` if it never does.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A child that is killed on drop. Its output is kept, and shown if the test fails.
pub struct Process {
    command: Command,
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(output.path()).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(append())
            .stderr(append());
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Self {
            command,
            child,
            output,
        }
    }

    /// Standard output and error, over all restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// The command that the next [`Process::respawn`] runs.
    pub fn command(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn respawn(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the process exits", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        self.child.wait().unwrap()
    }

    /// Like [`eventually`], but fails at once if the process ends.
    pub async fn wait_until(&mut self, what: &str, mut condition: impl AsyncFnMut() -> bool) {
        eventually(what, async || {
            if let Some(status) = self.child.try_wait().unwrap() {
                panic!("{status} while waiting until {what}");
            }
            condition().await
        })
        .await;
    }

    pub async fn wait_for_port(&mut self, port: u16) {
        self.wait_until(&format!("port {port} is open"), async || {
            tokio::net::TcpStream::connect(("127.0.0.1", port))
                .await
                .is_ok()
        })
        .await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(25)..].join("\n");
            eprintln!("--- {:?}\n{tail}", self.command.get_program());
        }
    }
}
