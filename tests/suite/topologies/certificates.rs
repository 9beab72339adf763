//! A throw-away certificate authority, and one certificate for both ends of a loopback connection.

use std::process::Command;

use tempfile::TempDir;

use crate::support::{program, run};

pub struct Certificates(TempDir);

impl Certificates {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let request = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        for details in [
            "-subj /CN=authority -keyout ca-key.pem -out ca.pem",
            "-subj /CN=peer -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
        ] {
            let mut openssl = Command::new(program("openssl"));
            let words = request.split(' ').chain(details.split(' '));
            run(openssl.current_dir(&folder).args(words)).await;
        }
        Self(folder)
    }

    /// The path of `ca`, `cert` or `key`.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}.pem", self.0.path().display())
    }
}
