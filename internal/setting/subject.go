package setting

// A Subject is the heading that the help lists a setting under.
type Subject string

// The subjects of settings.
const (
	Data      Subject = "Data"
	Tables    Subject = "Tables"
	TableText Subject = "How a table is written"
	Series    Subject = "Series and recordings"
	Pictures  Subject = "Pictures"
	Model     Subject = "The model"
	Earlier   Subject = "Initializers and earlier runs"
	Pruning   Subject = "Budgets and pruning"
	Loss      Subject = "The loss"
	Training  Subject = "Training"
	Task      Subject = "The task"
	Search    Subject = "The search"
	Mutation  Subject = "Mutation"
	Agents    Subject = "Agents"
	Recurrent Subject = "Recurrent models"
	Wirings   Subject = "Wiring files"
)

// Subjects returns them all, in the order of the help.
func Subjects() []Subject {
	return []Subject{
		Task, Search, Mutation, Agents, Data, Pictures, Tables, Series, Model, Earlier, Pruning, Loss, Training, Recurrent, Wirings, TableText,
	}
}

// About gives the setting a subject.
func (s *Setting) About(subject Subject) *Setting {
	s.Subject = subject
	return s
}

// About gives a subject to those that have none.
func (all List) About(subject Subject) List {
	for _, s := range all {
		if s.Subject == "" {
			s.About(subject)
		}
	}
	return all
}
