package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.yaml.in/yaml/v3"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/replay"
)

// maxConfigBytes is the size limit of a configuration file. It equals the processor's limit for a rules file.
const maxConfigBytes = 1 << 20

// configFile is the loaded value of one --config flag.
type configFile struct {
	name        string
	config      *adaptive.Config
	isRulesFile bool
	converted   bool
	notes       []replay.ConversionNote
}

// loadSubjects loads the configuration at each of paths. ids are the values of --processor. A rules file that is compared
// with a full configuration takes that configuration's other settings, so that only the rules and its budget differ.
func loadSubjects(ctx context.Context, paths, ids []string, stderr io.Writer) (subjects []replay.Subject, _ error) {
	files := make([]configFile, len(paths))
	for i, path := range paths {
		var id string
		if len(ids) > 0 {
			id = ids[min(i, len(ids)-1)]
		}
		file, err := loadConfig(ctx, path, id, stderr)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files[i] = file
	}
	for i, file := range files {
		config := *file.config
		other := files[len(files)-1-i]
		if file.isRulesFile && !other.isRulesFile {
			config = *other.config
			config.Rules = file.config.Rules
			config.RulesFile = ""
			if file.config.Budget.HasValue() {
				config.Budget = file.config.Budget
			}
		}
		// With dry_run, the processor would export every trace, including the dropped ones.
		config.DryRun = false
		if err := confmap.Validate(config.ForReplay()); err != nil {
			return nil, fmt.Errorf("%s: %w", file.name, err)
		}
		subjects = append(subjects, replay.Subject{Name: file.name, Config: &config, Converted: file.converted, ConversionNotes: file.notes})
	}
	return subjects, nil
}

func loadConfig(ctx context.Context, path, id string, stderr io.Writer) (configFile, error) {
	file := configFile{name: path, config: adaptive.NewFactory().CreateDefaultConfig().(*adaptive.Config)}
	text, err := readConfigFile(path)
	if err != nil {
		return file, err
	}
	samplers, err := findSamplers(text, filepath.Dir(path), id)
	if err != nil {
		return file, err
	}
	selected, err := selectSampler(samplers, id)
	if err != nil {
		return file, err
	}
	if len(samplers) > 1 {
		file.name += " (" + selected.id + ")"
	}
	file.converted = selected.convertedID != ""
	printNotes(stderr, path, selected.notes)
	for _, note := range selected.notes {
		file.notes = append(file.notes, replay.ConversionNote{Line: note.Line, Text: note.Text})
	}

	settings, _ := selected.settings.(map[string]any)
	if selected.id == "" && hasOnlyRulesFileKeys(settings) && !bytes.Contains(text, []byte("${env:")) {
		// The processor does not expand ${...} references in a rules file.
		file.isRulesFile = true
		return file, confmap.NewFromStringMap(settings).Unmarshal(file.config)
	}
	conf, err := resolveSettings(ctx, selected.settings, stderr)
	if err != nil {
		return file, err
	}
	return file, conf.Unmarshal(file.config)
}

// hasOnlyRulesFileKeys reports whether settings has "rules", and no other key than "budget".
func hasOnlyRulesFileKeys(settings map[string]any) bool {
	for key := range settings {
		if key != "rules" && key != "budget" {
			return false
		}
	}
	return settings["rules"] != nil
}

func readConfigFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names the file.
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return nil, errors.New("the file exceeds the limit of 1 MiB for a configuration")
	}
	return text, err
}

// resolveSettings expands ${...} references as the Collector does. It first deletes the settings that a replay does not use,
// because they may refer to secrets that are unavailable here.
func resolveSettings(ctx context.Context, value any, stderr io.Writer) (*confmap.Conf, error) {
	if settings, ok := value.(map[string]any); ok {
		for _, unused := range []string{"storage", "fleet", "debug"} {
			delete(settings, unused)
		}
		if archive, ok := settings["archive"].(map[string]any); ok {
			archive["directory"] = "unused" // Only its limits are used.
		}
	}
	const key = "processor"
	text, err := yaml.Marshal(map[string]any{key: value})
	if err != nil {
		return nil, err
	}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " "})
	resolver, err := confmap.NewResolver(confmap.ResolverSettings{
		URIs:              []string{"yaml:" + string(text)},
		ProviderFactories: []confmap.ProviderFactory{yamlprovider.NewFactory(), envprovider.NewFactory(), fileprovider.NewFactory()},
		DefaultScheme:     "env",
		ProviderSettings:  confmap.ProviderSettings{Logger: zap.New(zapcore.NewCore(encoder, zapcore.AddSync(stderr), zap.WarnLevel))},
	})
	if err != nil {
		return nil, err
	}
	conf, err := resolver.Resolve(ctx)
	if err := errors.Join(err, resolver.Shutdown(ctx)); err != nil {
		return nil, err
	}
	return conf.Sub(key)
}
