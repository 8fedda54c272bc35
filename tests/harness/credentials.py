"""Makes certificates and tokens, and the flags and clients that use them."""

import subprocess

import partita


def write_keys(folder):
    """NAME.crt and NAME.key. The server's certificate comes from an intermediate authority."""

    def issue(name, issuer=None):
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"] if issuer else []
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for names in (["ca"], ["middle", "ca"], ["server", "middle"], ["client", "ca"], ["stranger"]):
        issue(*names)
    with (folder / "server.crt").open("a") as chain:
        chain.write((folder / "middle.crt").read_text())


def flags_for(folder, name="server"):
    return f"--tls_cert={folder}/{name}.crt", f"--tls_key={folder}/{name}.key"


def client_of(daemon, keys, name=None, authority="ca"):
    own = {"cert_file": keys / f"{name}.crt", "key_file": keys / f"{name}.key"} if name else {}
    credentials = partita.Credentials(ca_file=keys / f"{authority}.crt", **own)
    return partita.Client(daemon.address, credentials=credentials, retry_for=0, timeout=120)


def tokens_flag(folder, text):
    (folder / "tokens").write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"--tokens_file={folder / 'tokens'}"
