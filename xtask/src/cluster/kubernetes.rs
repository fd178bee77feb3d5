//! `cargo xtask kubernetes`: a real API server judges the examples. No pod is run.

use std::{fs, process::Command};

use super::{Daemon, example, free_ports, program, require};
use crate::{Result, command::output, rig};

/// Each with the path to its container's arguments, if it has one.
const EXAMPLES: [(&str, Option<&str>); 3] = [
    ("volume.yaml", None),
    ("job.yaml", Some(".spec")),
    ("cronjob.yaml", Some(".spec.jobTemplate.spec")),
];

/// Starts etcd and kube-apiserver, creates the examples under strict validation, and stops both.
pub fn run() -> Result<()> {
    require(
        &["etcd", "kube-apiserver", "kubectl", "openssl"],
        "conda-forge's etcd, kubernetes-server, kubernetes-client and openssl",
    )?;
    let batchctl = rig::batchctl()?;
    let folder = tempfile::Builder::new().prefix("batchctl-kubernetes-").tempdir()?;
    let folder = folder.path();
    let [client, peer, api] = free_ports()?;
    let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
    let token = output(program("openssl").args(["rand", "-hex", "16"]))?;
    fs::write(folder.join("tokens.csv"), format!("{token},xtask,xtask,system:masters\n"))?;
    fs::write(folder.join("kubeconfig"), "apiVersion: v1\nkind: Config\n")?;
    output(program("openssl").args(["genrsa", "-out"]).arg(folder.join("accounts.key")))?;

    let etcd = format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={client} \
         --advertise-client-urls={client} --listen-peer-urls={peer} \
         --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    );
    let _etcd = Daemon::start(program("etcd").args(etcd.split(' ')), folder)?;
    let server = format!(
        "--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
         --secure-port={api} --endpoint-reconciler-type=none --cert-dir=certificates \
         --token-auth-file=tokens.csv --authorization-mode=RBAC \
         --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://127.0.0.1:{api} \
         --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"
    );
    let mut server = Daemon::start(program("kube-apiserver").args(server.split(' ')), folder)?;
    let kubectl = |words: &str| {
        let words = format!(
            "--kubeconfig=kubeconfig --cache-dir=cache --server=https://127.0.0.1:{api} \
             --certificate-authority=certificates/apiserver.crt --token={token} {words}"
        );
        let mut kubectl = program("kubectl");
        kubectl.current_dir(folder).args(words.split(' '));
        kubectl
    };
    server.until("the API server is ready", || {
        output(&mut kubectl("get namespace default")).is_ok()
    })?;
    println!("{}", output(program("kube-apiserver").arg("--version"))?);

    let create = "create --validate=strict --warnings-as-errors --filename";
    for (name, job) in EXAMPLES {
        println!("{}", output(kubectl(create).arg(example(name)))?);
        let Some(job) = job else { continue };
        let get =
            format!("get --output=jsonpath={{{job}.template.spec.containers[0].args}} --filename");
        let args: Vec<String> = serde_json::from_str(&output(kubectl(&get).arg(example(name)))?)?;
        // An unknown option before it is an error.
        output(Command::new(&batchctl).args(&args).arg("--help"))?;
        println!("batchctl knows the options in {name}");
    }

    let misspelt = fs::read_to_string(example("job.yaml"))?.replace("backoffLimit", "backofLimit");
    fs::write(folder.join("misspelt.yaml"), misspelt)?;
    match output(kubectl(create).arg("misspelt.yaml")) {
        Err(error) if error.to_string().contains("unknown field \"spec.backofLimit\"") => {
            println!("a misspelt field is refused");
            Ok(())
        }
        other => Err(format!("a misspelt field was not refused as such: {other:?}").into()),
    }
}
