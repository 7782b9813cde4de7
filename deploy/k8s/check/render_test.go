package check

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// rendered is the output of one kustomization.
type rendered []runtime.Object

// render builds a folder of deploy/k8s with components, as a user's own overlay would.
func render(t *testing.T, folder string, components ...string) rendered {
	t.Helper()
	root := t.TempDir()
	must(t, os.CopyFS(filepath.Join(root, "k8s"), os.DirFS("..")))
	kustomization := fmt.Sprintf("resources: [k8s/%s]\ncomponents:\n", folder)
	for _, component := range components {
		kustomization += fmt.Sprintf("  - k8s/components/%s\n", component)
	}
	must(t, os.WriteFile(filepath.Join(root, "kustomization.yaml"), []byte(kustomization), 0o600))
	return build(t, root)
}

func build(t *testing.T, root string) rendered {
	t.Helper()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), root)
	must(t, err)

	var objects rendered
	for _, resource := range resources.Resources() {
		text, err := resource.AsYAML()
		must(t, err)
		object, err := decode(text)
		if err != nil {
			t.Fatalf("%s: %v", resource.CurId(), err)
		}
		objects = append(objects, object)
	}
	return objects
}

// decode refuses unknown kinds, unknown or repeated fields, and values of the wrong type.
func decode(manifest []byte) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(appsv1.AddToScheme, autoscalingv2.AddToScheme, corev1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(manifest, nil, nil)
	return object, err
}

func all[T runtime.Object](objects rendered) (found []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// pods has each workload's template, by the workload's name.
func (r rendered) pods() map[string]corev1.PodTemplateSpec {
	templates := map[string]corev1.PodTemplateSpec{}
	for _, deployment := range all[*appsv1.Deployment](r) {
		templates[deployment.Name] = deployment.Spec.Template
	}
	for _, set := range all[*appsv1.StatefulSet](r) {
		templates[set.Name] = set.Spec.Template
	}
	return templates
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
