"""The closed forms of section 2 of "Behavioral Machine Learning? Regularization and Forecast Bias"."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SignalModel:
    """The paper's model of a forecaster who sees a persistent fundamental through a noisy signal.

        outcome = scale x fundamental + shock,    signal = fundamental + noise

    The fundamental and the noise are both AR(1). The methods take ridge's `penalty` in the units of the signal's
    variance. Table A2 and a standardized `ridge` state it as a share of that: pass `share * model.signal_variance`.

    Parameters
    ----------
    persistence, noise_persistence : float
        The autocorrelations of the fundamental and of the noise, between -1 and 1.
    noise_variance, fundamental_variance : float
        Their unconditional variances.
    scale : float
        The outcome's loading on the fundamental.

    Raises
    ------
    ValueError
        If an autocorrelation or a variance is out of range.
    """

    persistence: float = 0.9
    noise_persistence: float = 0.5
    noise_variance: float = 0.25
    fundamental_variance: float = 1.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (abs(self.persistence) < 1 and abs(self.noise_persistence) < 1):
            raise ValueError("persistence and noise_persistence must lie between -1 and 1.")
        if not (self.noise_variance >= 0 and self.fundamental_variance > 0):
            raise ValueError("fundamental_variance must be positive, and noise_variance cannot be negative.")

    @property
    def signal_variance(self) -> float:
        """The variance of the fundamental plus that of the noise."""
        return self.fundamental_variance + self.noise_variance

    def coefficient(self, penalty: float = 0.0, horizon: int = 1) -> float:
        """The weight on the signal in the forecast `horizon` periods ahead, by equation 7."""
        return self.scale * self.persistence**horizon * self.fundamental_variance / (self.signal_variance + penalty)

    def cg_slope(self, penalty: float = 0.0) -> float:
        """Equation 10: the slope of the error on the revision."""
        rho = self.persistence
        rho_noise = self.noise_persistence
        noise = self.noise_variance
        numerator = (1 - rho**2) * penalty - rho * (rho - rho_noise) * noise
        denominator = (1 - rho**2) * self.fundamental_variance + (1 + rho**2 - 2 * rho * rho_noise) * noise
        return numerator / denominator

    def neutral_penalty(self) -> float:
        """The penalty at which the slope is 0."""
        rho = self.persistence
        return rho * (rho - self.noise_persistence) * self.noise_variance / (1 - rho**2)

    def excess_mse(self, penalty: float, horizon: int = 1) -> float:
        """What the penalty adds to the MSE. With known parameters it can only add."""
        return (self.coefficient(penalty, horizon) - self.coefficient(0, horizon)) ** 2 * self.signal_variance
