//! The requests that the differential test sends to both servers, and the CA that both start from.
//!
//! Steps run in order. A step on which the servers do different things uses a name of its own.

use certs_fixtures::{Cadir, Identity, Key, KeyType, Leaf, Request, YEAR, captured_request, now};
use pupca_tests::{CA, Call};
use serde_json::{Value, json};

/// Names below this domain are autosigned, and all others wait.
pub const AUTOSIGN_LIST: &str = "*.auto.test\n";

pub struct Step {
    pub id: String,
    pub caller: Option<Identity>,
    pub call: Call,
    /// Whether the bodies must be equal, and not only of the same shape.
    pub exact: bool,
    /// Text that clients match or show, which both answers must hold.
    pub fragment: Option<&'static str>,
}

impl Step {
    fn exact(&mut self) {
        self.exact = true;
    }

    fn matching(&mut self, fragment: &'static str) {
        self.fragment = Some(fragment);
    }
}

pub struct Script {
    pub cadir: Cadir,
    pub steps: Vec<Step>,
    callers: Vec<(&'static str, Option<Identity>)>,
}

fn get(route: &str) -> Call {
    Call::new("GET", &format!("{CA}/{route}"))
}

fn call(method: &str, route: &str) -> Call {
    Call::new(method, &format!("{CA}/{route}"))
}

fn submit(request: Request) -> Call {
    Call::submit(&request.name, request.pem())
}

fn change(name: &str, body: Value) -> Call {
    call("PUT", &format!("certificate_status/{name}")).json(body)
}

fn desire(name: &str, state: &str) -> Call {
    change(name, json!({"desired_state": state}))
}

impl Script {
    pub fn new() -> Self {
        let mut cadir = Cadir::two_tier_with(KeyType::Rsa2048);
        let callers = vec![
            ("anonymous", None),
            ("node", Some(cadir.issue("node"))),
            ("admin", Some(cadir.issue(Leaf::new("admin").cli_auth()))),
            ("revoked", Some(cadir.issue(Leaf::new("revoked").cli_auth()))),
            ("expired", Some(cadir.issue(Leaf::new("expired").cli_auth().expired()))),
            ("foreign", Some(Cadir::two_tier().issue(Leaf::new("admin").cli_auth()))),
        ];
        cadir.revoke("revoked");
        cadir.issue(Leaf::new("rich").alt_names(["www", "192.0.2.1", "2001:db8::1"]).extension("pp_auth_role", "x"));
        for name in ["to-revoke", "to-delete", "to-clean"] {
            cadir.issue(name);
        }
        for name in ["waiting", "to-sign", "to-sign-briefly", "to-withdraw", "to-drop", "to-sweep"] {
            cadir.add_request(&Request::new(name));
        }
        cadir.add_request(&Request::new("wants-names").alt_names(["www", "192.0.2.1"]));
        cadir.add_request(&Request::new("wants-rights").extension("pp_authorization", "true"));
        let mut script = Self { cadir, steps: Vec::new(), callers };
        script.reading();
        script.http();
        script.callers();
        script.uploads();
        script.changes();
        script.removals();
        script.newer_routes();
        script
    }

    fn step(&mut self, caller: &str, id: &str, call: Call) -> &mut Step {
        let caller = self.callers.iter().find(|(name, _)| *name == caller).expect("a known caller").1.clone();
        self.steps.push(Step { id: id.to_owned(), caller, call, exact: false, fragment: None });
        self.steps.last_mut().unwrap()
    }

    fn anyone(&mut self, id: &str, call: Call) -> &mut Step {
        self.step("anonymous", id, call)
    }

    fn admin(&mut self, id: &str, call: Call) -> &mut Step {
        self.step("admin", id, call)
    }

    fn reading(&mut self) {
        for name in ["ca", "node", "revoked", "waiting", "nobody", "NODE"] {
            self.anyone(&format!("certificate-{name}"), get(&format!("certificate/{name}"))).exact();
        }
        for name in ["waiting", "node", "nobody"] {
            self.anyone(&format!("request-{name}"), get(&format!("certificate_request/{name}"))).exact();
        }
        for name in ["node", "admin", "revoked", "expired", "rich", "waiting", "wants-names", "wants-rights"] {
            self.admin(&format!("status-{name}"), get(&format!("certificate_status/{name}"))).exact();
        }
        self.admin("status-nobody", get("certificate_status/nobody"));
        for state in ["requested", "signed", "revoked", "nonsense"] {
            self.admin(&format!("list-{state}"), get(&format!("certificate_statuses/any_key?state={state}"))).exact();
        }
        self.admin("list", get("certificate_statuses/foreman")).exact();
        self.admin("list-without-key", get("certificate_statuses/"));
        for (id, date) in
            [("old", "Sat, 01 Jan 2000 00:00:00 GMT"), ("new", "Fri, 01 Jan 2100 00:00:00 GMT"), ("junk", "soon")]
        {
            self.anyone(
                &format!("crl-if-{id}"),
                get("certificate_revocation_list/ca").header("If-Modified-Since", date),
            );
            self.anyone(&format!("bundle-if-{id}"), get("certificate/ca").header("If-Modified-Since", date));
        }
        for path in ["simple", "simple/ca", "simple/server", "simple/master", "simple/nothing"] {
            self.anyone(&path.replace('/', "-"), Call::new("GET", &format!("/status/v1/{path}"))).exact();
        }
        for path in ["services", "services/ca", "services/nothing"] {
            self.anyone(&path.replace('/', "-"), Call::new("GET", &format!("/status/v1/{path}")));
        }
    }

    fn http(&mut self) {
        self.anyone("environment-query", get("certificate/node?environment=production")).exact();
        self.anyone("percent-encoded", get("certificate/%6Eode")).exact();
        self.anyone("double-slash", get("/certificate//node")).exact();
        self.anyone("pem-accepting-json", get("certificate/node").header("Accept", "application/json")).exact();
        for (id, media) in [("json", "application/json"), ("any", "*/*"), ("pson", "text/pson"), ("text", "text/plain")]
        {
            self.admin(&format!("accept-{id}"), get("certificate_status/node").header("Accept", media));
        }
        self.anyone("head", call("HEAD", "certificate/ca"));
        self.anyone("unknown-route", get("nothing/here"));
        self.admin("unknown-method", call("POST", "certificate/node"));
        self.anyone("puppet-3-route", Call::new("GET", "/production/certificate/ca"));
    }

    /// Every route as every kind of caller, with requests that change nothing.
    fn callers(&mut self) {
        for caller in ["anonymous", "node", "admin", "revoked", "expired", "foreign"] {
            for (route, call) in [
                ("health", Call::new("GET", "/status/v1/simple")),
                ("certificate", get("certificate/node")),
                ("request", get("certificate_request/waiting")),
                ("submit", submit(Request::new("node"))),
                ("withdraw", call("DELETE", "certificate_request/nobody")),
                ("crl", get("certificate_revocation_list/ca")),
                ("upload-crl", call("PUT", "certificate_revocation_list").body("text/plain", "junk")),
                ("status", get("certificate_status/node")),
                ("change", desire("nobody", "revoked")),
                ("delete", call("DELETE", "certificate_status/nobody")),
                ("list", get("certificate_statuses/any_key")),
                ("clean", call("PUT", "clean").json(json!({"certnames": ["nobody"]}))),
                ("expirations", get("expirations")),
                ("sign", call("POST", "sign").json(json!({"certnames": ["nobody"]}))),
            ] {
                self.step(caller, &format!("{caller}:{route}"), call);
            }
        }
    }

    fn uploads(&mut self) {
        let again = Request::new("again");
        self.anyone("submit-queued", submit((&again).into())).exact();
        self.anyone("submit-again", submit(again));
        let signed = Request::new("a.auto.test");
        self.anyone("submit-autosigned", submit((&signed).into())).exact();
        self.anyone("download-autosigned", get("certificate/a.auto.test"));
        self.anyone("submit-after-signing", submit(signed)).exact();
        for name in ["waiting", "node", "revoked"] {
            self.anyone(&format!("second-key-{name}"), submit(Request::new(name))).exact();
        }
        self.anyone(
            "submit-as-json",
            call("PUT", "certificate_request/j").body("application/json", Request::new("j").pem()),
        );
        self.anyone("submit-captured", Call::submit("ec-p521.example.com", captured_request("agent8-ec-p521")));
        self.anyone("submit-other-name", Call::submit("one", Request::new("other").pem())).exact();
        self.anyone("submit-capitals", submit(Request::new("Upper"))).exact();
        self.anyone("submit-hyphen", submit(Request::new("a-.test"))).exact();
        self.anyone("submit-wildcard", submit(Request::new("*.test")));
        self.anyone("submit-trailing-dot", submit(Request::new("dot.test.")));
        self.anyone("submit-ca", submit(Request::new("ca")));
        self.anyone("submit-junk", Call::submit("junk", "junk"));
        self.anyone("submit-nothing", Call::submit("nothing", ""));
        self.anyone("submit-oversized", Call::submit("big", Request::new("big").pem() + &"\n".repeat(70_000)));
        self.anyone("submit-forged", submit(Request::new("forged").signed_by(&Key::p256())));

        let auto = |label: &str| Request::new(format!("{label}.auto.test"));
        self.anyone("autosign-forged", submit(auto("f").signed_by(&Key::p256()))).matching("does not correspond");
        self.anyone("autosign-own-name", submit(auto("own").alt_names(["own.auto.test"])));
        self.anyone("autosign-alt-names", submit(auto("n").alt_names(["www", "::1"])))
            .matching("CSR 'n.auto.test' contains extra subject alternative names (");
        self.anyone("held-request", get("certificate_request/n.auto.test"));
        self.anyone("autosign-email", submit(auto("e").alt_names(["email:a@example.com"])));
        self.anyone("autosign-rights", submit(auto("r").extension("pp_authorization", "true")))
            .matching("CSR 'r.auto.test' contains an authorization extension, which is disallowed.");
        self.anyone("autosign-unknown-extension", submit(auto("u").extension("1.2.3.4", "x")))
            .matching("Found extensions that are not permitted: 1.2.3.4");
        self.anyone("submit-password", submit(Request::new("secretive").challenge_password("x")));
        self.anyone("request-with-password", get("certificate_request/secretive"));
        self.anyone("submit-reserved", submit(auto("reserved")));
        self.anyone("download-reserved", get("certificate/reserved.auto.test"));
    }

    fn changes(&mut self) {
        self.admin("sign", desire("to-sign", "signed"));
        self.admin("status-after-signing", get("certificate_status/to-sign")).matching(r#""state":"signed""#);
        self.anyone("request-after-signing", get("certificate_request/to-sign")).exact();
        self.admin("sign-twice", desire("to-sign", "signed"));
        self.admin("sign-nobody", desire("nobody", "signed")).exact();
        self.admin("sign-alt-names", desire("wants-names", "signed")).matching("extra subject alternative names");
        self.admin("sign-rights", desire("wants-rights", "signed")).matching("contains an authorization extension");
        self.admin("ttl-as-text", change("to-sign-briefly", json!({"desired_state": "signed", "cert_ttl": "60"})));
        self.admin("ttl", change("to-sign-briefly", json!({"desired_state": "signed", "cert_ttl": 60})));
        self.admin("revoke", desire("to-revoke", "revoked"));
        self.admin("revoke-twice", desire("to-revoke", "revoked"));
        self.admin("status-after-revoking", get("certificate_status/to-revoke")).exact();
        self.admin("revoke-request", desire("waiting", "revoked"));
        self.admin("state-unknown", desire("node", "frozen"));
        self.admin("state-missing", change("node", json!({})));
        let raw = |media, body| call("PUT", "certificate_status/to-revoke").body(media, body);
        self.admin("change-not-json", raw("application/json", "{"));
        self.admin("change-as-pson", raw("text/pson", r#"{"desired_state":"revoked"}"#));
        self.admin("change-as-text", raw("text/plain", r#"{"desired_state":"revoked"}"#));
        let upload = |pem| call("PUT", "certificate_revocation_list").body("text/plain", pem);
        let newer = self.cadir.chain[1].crl(5, &[], now() + YEAR).pem();
        self.admin("upload-crl", upload(newer.clone()));
        self.admin("upload-crl-again", upload(newer));
    }

    fn removals(&mut self) {
        self.admin("delete", call("DELETE", "certificate_status/to-delete"));
        self.anyone("download-deleted", get("certificate/to-delete")).exact();
        self.admin("delete-twice", call("DELETE", "certificate_status/to-delete"));
        self.anyone("submit-after-deleting", submit(Request::new("to-delete")));
        self.admin("delete-request", call("DELETE", "certificate_status/to-drop"));
        self.anyone("request-deleted", get("certificate_request/to-drop")).exact();
        self.admin("withdraw", call("DELETE", "certificate_request/to-withdraw"));
        let clean = |body| call("PUT", "clean").json(body);
        self.admin("clean", clean(json!({"certnames": ["to-clean"]}))).exact();
        self.anyone("download-cleaned", get("certificate/to-clean")).exact();
        self.admin("clean-nobody", clean(json!({"certnames": ["x", "y"]}))).exact();
        self.admin("clean-request", clean(json!({"certnames": ["to-sweep"]}))).exact();
        self.anyone("request-after-cleaning", get("certificate_request/to-sweep"));
        self.admin("clean-async", clean(json!({"certnames": ["x"], "async": true})));
        self.admin("clean-no-names", clean(json!({})));
        self.admin("clean-not-json", call("PUT", "clean").body("application/json", "{"));
    }

    fn newer_routes(&mut self) {
        for caller in ["anonymous", "revoked", "expired", "foreign", "node", "admin"] {
            self.step(caller, &format!("{caller}:renew"), call("POST", "certificate_renewal"));
            self.step(caller, &format!("{caller}:sign-all"), call("POST", "sign/all").json(json!({})));
        }
    }
}
