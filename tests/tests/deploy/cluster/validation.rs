//! The image without the chart, and the options that need a controller which this cluster lacks.

use std::process::Command;

use pupca_tests::{arg, eventually, run};
use serde_json::{Value, json};

use super::namespace::Namespace;
use crate::{here, image, project};

pub fn the_bare_image_runs_as_any_user() {
    let site = Namespace::new("image");
    let security = json!({
        "runAsNonRoot": true, "runAsUser": 1_000_123_456, "runAsGroup": 54_321, "readOnlyRootFilesystem": true,
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    for (name, args) in [("default", json!([])), ("init", json!(["serve", "--init", "--key-type", "p256"]))] {
        let container = json!({"name": name, "image": image::NAME, "args": args, "securityContext": security});
        let spec = json!({"restartPolicy": "Never", "containers": [container]});
        site.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}));
    }
    site.kubectl("wait pod/default --for jsonpath={.status.phase}=Failed --timeout 3m").success();
    site.kubectl("logs default").says("init");
    eventually("the health check passes", || site.kubectl("exec init -- /pupca health").code == 0);
    site.kubectl("exec init -- /pupca health --data-dir /data/other").exits(1);
}

/// A stand-in for a definition that a controller would install. It knows only the fields that the chart may use.
fn define(site: &Namespace, group: &str, version: &str, kind: &str, spec: Value) {
    fn schema(example: &Value) -> Value {
        match example {
            Value::Object(fields) if fields.is_empty() => {
                json!({"type": "object", "additionalProperties": {"type": "string"}})
            }
            Value::Object(fields) => {
                let properties: serde_json::Map<_, _> =
                    fields.iter().map(|(name, value)| (name.clone(), schema(value))).collect();
                json!({"type": "object", "properties": properties})
            }
            Value::Array(items) => json!({"type": "array", "items": schema(&items[0])}),
            Value::Number(_) => json!({"type": "integer"}),
            _ => json!({"type": "string"}),
        }
    }
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": schema(&json!({"spec": spec}))});
    site.apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    }));
    site.kubectl(&format!("wait crd/{plural}.{group} --for condition=Established --timeout 2m")).success();
}

pub fn every_option_passes_the_api_server() {
    let site = Namespace::new("options");
    let monitor = json!({"selector": {"matchLabels": {}}, "endpoints": [{"port": "", "path": "", "interval": ""}]});
    define(&site, "monitoring.coreos.com", "v1", "ServiceMonitor", monitor);
    let rule = json!({"alert": "", "expr": "", "for": "", "labels": {}, "annotations": {}});
    define(&site, "monitoring.coreos.com", "v1", "PrometheusRule", json!({"groups": [{"name": "", "rules": [rule]}]}));
    let route = json!({
        "parentRefs": [{"name": "", "sectionName": ""}], "hostnames": [""], "rules": [{"backendRefs": [{"name": "", "port": 0}]}],
    });
    define(&site, "gateway.networking.k8s.io", "v1alpha2", "TLSRoute", route);

    let validate = |file: &str| {
        site.kubectl(&format!("create --dry-run=server --validate=strict --warnings-as-errors --filename {file}"))
            .success()
    };
    let render = |args: &[&str]| {
        let rendered = run(site.command("helm", "template pupca").arg(project("deploy/chart")).args(args)).success();
        site.file("rendered.yaml", rendered.stdout)
    };
    validate(&arg(project("deploy/examples/compilers.yaml")));
    validate(&render(&["--set", "ca.adopt.volume.persistentVolumeClaim.claimName=old,service.type=NodePort"]));
    let everything = render(&["--values", &arg(here("every-option.yaml"))]);
    let mut accepted = validate(&everything);
    for kind in
        ["ingress.", "tlsroute.", "networkpolicy.", "servicemonitor.", "prometheusrule.", "poddisruptionbudget."]
    {
        accepted = accepted.says(kind);
    }

    let rules = render(&["--set", "prometheusRule.enabled=true", "--show-only", "templates/monitoring.yaml"]);
    let rules = site.kubectl(&format!("create --dry-run=server --output json --filename {rules}")).success().json();
    let rules = site.file("rules.json", rules["spec"].to_string());
    assert!(pupca_tests::read(&rules).contains(r#"job=\"pupca-ops\", namespace=\"options\""#));
    run(Command::new("promtool").args(["check", "rules", &rules])).success();
}
