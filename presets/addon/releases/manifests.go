package releases

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

func refuseChartKeys(env *spec.Env, path string) {
	for _, key := range []string{"chart", "repo", "version", "valuesFiles", "values", "set", "setString", "secretValues"} {
		if env.Doc.Has(env.Path(path + "." + key)) {
			env.Refuse(path+"."+key, "is for a chart, and this release has manifests", "remove it, or give the chart a release of its own")
		}
	}
}

// located is an object and the place where it starts.
type located struct {
	object.Object
	at problem.Position
}

// readManifests reads the files and folders of the list at path. namespace is that of an object which names none.
func readManifests(env *spec.Env, path string, entries []string, namespace string) (objects []object.Object) {
	seen := map[string]problem.Position{}
	for i, entry := range entries {
		for _, found := range readEntry(env, path+"."+strconv.Itoa(i), entry) {
			ref := object.RefOf(found.Object)
			ref.Namespace = cmp.Or(ref.Namespace, namespace)
			if first, repeated := seen[ref.Key()]; repeated {
				env.Fail(problem.Problem{At: found.at, Object: ref.Kind + " " + ref.Name, Cause: "is also at " + first.String(), Next: "keep one of the two"})
			}
			seen[ref.Key()] = found.at
			objects = append(objects, found.Object)
		}
	}
	return objects
}

func readEntry(env *spec.Env, path, entry string) (found []located) {
	if entry == "" {
		env.Refuse(path, "is empty", "name a file or a folder")
		return nil
	}
	names, err := env.Files.List(entry)
	if err != nil {
		env.Refuse(path, "cannot be listed: "+err.Error(), "name a folder that you may read")
		return nil
	}

	before := len(env.Problems)
	for _, name := range names {
		if data, ok := env.ReadFile(path, name); ok {
			objects, problems := parseManifest(env.Files.Path(name), string(data))
			env.Fail(problems.Err())
			found = append(found, objects...)
		}
	}
	// An apply would otherwise take a folder that was not checked out for the wish to delete its objects.
	if len(found) == 0 && len(env.Problems) == before {
		env.Refuse(path, entry+" holds no Kubernetes object", "put some in files that end in .yaml, .yml or .json, or remove the entry")
	}
	return found
}

func parseManifest(file, text string) (found []located, problems problem.List) {
	for _, p := range problem.From(yamldoc.CheckStream(text)) {
		p.At.File = file
		problems = append(problems, p)
	}
	if len(problems) > 0 {
		return nil, problems
	}

	for _, document := range splitDocuments(text) {
		at := problem.Position{File: file, Line: document.line}
		objects, err := object.Parse([]byte(document.text))
		for _, o := range objects {
			found = append(found, located{o, at})
		}
		if err != nil || slices.ContainsFunc(objects, func(o object.Object) bool { return o.GetName() == "" }) {
			problems = append(problems, problem.Problem{
				At: at, Cause: "this document is not a Kubernetes object",
				Next: "give it an apiVersion, a kind and a metadata.name, all as text, or move it out of the manifests",
			})
		}
	}
	return found, problems
}

// document is one of a stream's. line is its first that is neither blank nor a comment.
type document struct {
	text string
	line int
}

// splitDocuments cuts a stream where Kubernetes does, and keeps the lines that object.Parse loses.
func splitDocuments(text string) (documents []document) {
	lines := strings.SplitAfter(text, "\n")
	start, first := 0, 0
	for i, line := range append(lines, "---") {
		content := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "---") && i > start:
			documents = append(documents, document{text: strings.Join(lines[start:i], ""), line: cmp.Or(first, start+1)})
			start, first = i, 0
		case first == 0 && content != "" && content != "---" && !strings.HasPrefix(content, "#"):
			first = i + 1
		}
	}
	return documents
}
