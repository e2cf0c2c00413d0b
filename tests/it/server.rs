//! Serves a sandbox over HTTP on loopback, and watches how its chunks are fetched.

use crate::support::Sandbox;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// How long requests wait for others that do not come.
const PATIENCE: Duration = Duration::from_secs(20);

/// What has been asked of one volume.
#[derive(Clone, Default)]
pub struct Fetches {
    /// How often each chunk was fetched.
    pub counts: BTreeMap<String, usize>,
    /// How many requests were under way together at the start.
    pub together: usize,
    has_begun: bool,
}

pub struct Server {
    pub url: String,
    watch: Arc<Watch>,
}

struct Watch {
    root: PathBuf,
    /// A volume's first requests for chunks are held until there are this many.
    held: usize,
    volumes: Mutex<BTreeMap<String, Fetches>>,
    arrivals: Condvar,
}

impl Server {
    /// It serves until the tests end.
    pub fn start(sandbox: &Sandbox, held: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let watch =
            Arc::new(Watch { root: sandbox.path(""), held, volumes: Mutex::default(), arrivals: Condvar::new() });
        let shared = watch.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let watch = shared.clone();
                std::thread::spawn(move || watch.serve(&stream));
            }
        });
        Self { url, watch }
    }

    /// For each volume whose chunks were fetched.
    pub fn fetches(&self) -> BTreeMap<String, Fetches> {
        self.watch.volumes.lock().unwrap().clone()
    }
}

impl Watch {
    fn serve(&self, mut stream: &TcpStream) -> Option<()> {
        let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
        loop {
            let request = lines.next()?;
            lines.by_ref().find(String::is_empty)?;
            let [method, path, _] = Vec::from_iter(request.split(' ')).try_into().ok()?;
            let key = path.trim_start_matches('/');
            let body = std::fs::read(self.root.join(key)).ok();
            let is_chunk = Path::new(key).components().any(|part| part.as_os_str() == "c");
            if method == "GET" && is_chunk {
                self.note(key);
            }
            let status = if body.is_some() { "200 OK" } else { "404 Not Found" };
            let body = body.unwrap_or_default();
            let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nETag: \"1\"\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), if method == "GET" { &body } else { &[] }].concat()).ok()?;
        }
    }

    fn note(&self, key: &str) {
        let volume = key.split('/').next().unwrap();
        let mut volumes = self.volumes.lock().unwrap();
        let fetches = volumes.entry(volume.to_owned()).or_default();
        *fetches.counts.entry(key.to_owned()).or_default() += 1;
        fetches.together += usize::from(!fetches.has_begun);
        self.arrivals.notify_all();
        let is_held = |volumes: &mut BTreeMap<String, Fetches>| {
            !volumes[volume].has_begun && volumes[volume].together < self.held
        };
        let (mut volumes, _) = self.arrivals.wait_timeout_while(volumes, PATIENCE, is_held).unwrap();
        volumes.get_mut(volume).unwrap().has_begun = true;
    }
}
