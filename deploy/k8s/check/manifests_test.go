package check

import (
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

func TestEveryOverlayWithAndWithoutComponents(t *testing.T) {
	folders := []string{"."}
	for _, overlay := range names(t, "../overlays") {
		folders = append(folders, "overlays/"+overlay)
	}
	for _, folder := range folders {
		for name, components := range map[string][]string{"alone": nil, "with every component": names(t, "../components")} {
			t.Run(path.Base(folder)+" "+name, func(t *testing.T) {
				objects := render(t, folder, components...)
				var allowed []string
				if folder == "overlays/host-ports" {
					allowed = []string{"rally: hostPort"}
				}
				if got := violations(t, objects); !slices.Equal(got, allowed) {
					t.Errorf("the restricted level forbids %q, want %q", got, allowed)
				}
				if len(all[*corev1.Secret](objects)) > 0 {
					t.Error("a Secret has a default value")
				}
				checkSelectors(t, objects)
				checkNodeSettings(t, objects)
			})
		}
	}
}

func TestTheOverlayOfANewProjectNeedsNothingOutsideIt(t *testing.T) {
	project := t.TempDir()
	if output, err := exec.Command("go", "-C", "../../..", "run", "./cmd/rally", "new", project).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	objects := build(t, project)
	if got := violations(t, objects); len(got) > 0 {
		t.Errorf("the restricted level forbids %q", got)
	}
	checkSelectors(t, objects)
	checkNodeSettings(t, objects)
	if image := objects.pods()["rally"].Spec.Containers[0].Image; image != "registry.example.com/gems:v1" {
		t.Errorf("the image is %s", image)
	}
	if !slices.ContainsFunc(all[*corev1.ConfigMap](objects), func(c *corev1.ConfigMap) bool { return strings.Contains(c.Data["rally.yaml"], "guests: true") }) {
		t.Error("the nodes do not get the project's config")
	}
}

func TestExternalEtcdReplacesTheBundledOne(t *testing.T) {
	if _, bundled := render(t, "base").pods()["rally-etcd"]; !bundled {
		t.Error("the base has no etcd")
	}
	if _, bundled := render(t, "base", "external-etcd").pods()["rally-etcd"]; bundled {
		t.Error("the bundled etcd is still there")
	}
}

func TestOnlyTheBundledEtcdIsCompactedByRally(t *testing.T) {
	for want, objects := range map[string]rendered{"": render(t, "base"), "true": render(t, "base", "external-etcd")} {
		if got := nodeEnv(objects)["RALLY_ETCD_SHARED"]; got != want {
			t.Errorf("RALLY_ETCD_SHARED is %q, want %q", got, want)
		}
	}
}

func TestTheLoadBalancerIsPublicOnAWSAndProbesTheWebSocketPort(t *testing.T) {
	objects := render(t, "overlays/load-balancer")
	services, ports := all[*corev1.Service](objects), objects.pods()["rally"].Spec.Containers[0].Ports
	service := services[slices.IndexFunc(services, func(s *corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer })]
	ws := ports[slices.IndexFunc(ports, func(port corev1.ContainerPort) bool { return port.Name == "ws" })]
	for name, want := range map[string]string{"type": "external", "scheme": "internet-facing", "healthcheck-port": strconv.Itoa(int(ws.ContainerPort))} {
		if got := service.Annotations["service.beta.kubernetes.io/aws-load-balancer-"+name]; got != want {
			t.Errorf("the %s is %q, want %q", name, got, want)
		}
	}
}

func TestAMisspeltFieldIsCaught(t *testing.T) {
	if _, err := decode([]byte("{apiVersion: v1, kind: Service, spec: {clusterIp: None}}")); err == nil {
		t.Error("clusterIp passed for clusterIP")
	}
}

func names(t *testing.T, dir string) (found []string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func violations(t *testing.T, objects rendered) (found []string) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	must(t, err)
	restricted := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for name, pod := range objects.pods() {
		for _, result := range evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec) {
			if !result.Allowed {
				found = append(found, name+": "+result.ForbiddenReason)
			}
		}
	}
	return found
}

func checkSelectors(t *testing.T, objects rendered) {
	selected := func(owner string, selector map[string]string) corev1.PodSpec {
		for _, pod := range objects.pods() {
			if labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)) {
				return pod.Spec
			}
		}
		t.Fatalf("%s selects no pod", owner)
		return corev1.PodSpec{}
	}
	for _, budget := range all[*policyv1.PodDisruptionBudget](objects) {
		selected("budget "+budget.Name, budget.Spec.Selector.MatchLabels)
	}
	for _, rules := range all[*networkingv1.NetworkPolicy](objects) {
		selected("policy "+rules.Name, rules.Spec.PodSelector.MatchLabels)
	}
	for _, service := range all[*corev1.Service](objects) {
		offered := selected("service "+service.Name, service.Spec.Selector).Containers[0].Ports
		for _, port := range service.Spec.Ports {
			if !slices.ContainsFunc(offered, func(target corev1.ContainerPort) bool {
				return target.Name == port.TargetPort.StrVal && (target.Protocol == corev1.ProtocolUDP) == (port.Protocol == corev1.ProtocolUDP)
			}) {
				t.Errorf("port %s of service %s leads nowhere", port.Name, service.Name)
			}
		}
	}
}

func nodeEnv(objects rendered) map[string]string {
	node := objects.pods()["rally"].Spec.Containers[0]
	env := map[string]string{}
	for _, config := range all[*corev1.ConfigMap](objects) {
		if config.Name == node.EnvFrom[0].ConfigMapRef.Name {
			maps.Copy(env, config.Data)
		}
	}
	for _, variable := range node.Env {
		env[variable.Name] = variable.Value
	}
	return env
}

func checkNodeSettings(t *testing.T, objects rendered) {
	pod, env := objects.pods()["rally"].Spec, nodeEnv(objects)
	node := pod.Containers[0]
	manual, err := os.ReadFile("../../../docs/cli.md")
	must(t, err)
	for name, value := range env {
		flag, ours := strings.CutPrefix(name, "RALLY_")
		if ours && !strings.Contains(string(manual), "`--"+strings.ToLower(strings.ReplaceAll(flag, "_", "-"))+"`") {
			t.Errorf("%s is no documented flag", name)
		}
		if strings.HasPrefix(value, "/") && !slices.ContainsFunc(node.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return strings.HasPrefix(value, mount.MountPath)
		}) {
			t.Errorf("%s=%s is on no volume", name, value)
		}
	}

	drain, err := time.ParseDuration(env["RALLY_DRAIN_TIMEOUT"])
	must(t, err)
	if needed := int64(drain.Seconds()) + node.Lifecycle.PreStop.Sleep.Seconds; *pod.TerminationGracePeriodSeconds <= needed {
		t.Errorf("a pod is killed after %d s, and may drain for %d s", *pod.TerminationGracePeriodSeconds, needed)
	}
}
